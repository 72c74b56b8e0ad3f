# install.sh and subproject.sh build these as a user would. They are targets only so that
# clang-tidy finds their flags.
foreach source : ['program.cpp', 'program.c', 'mpi_program.c']
  executable(source.underscorify(), source, dependencies: farside_dep, build_by_default: false)
endforeach
