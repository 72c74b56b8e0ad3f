# The file behind the first library on MPI's link line that can be found. Its name has its version.
mpi_library = ''
foreach folder : mpi_link_args + ['-L/usr/lib64', '-L/usr/lib']
  foreach name : ['libmpich.so', 'libmpi.so', 'libmpi_abi.so']
    file = folder.substring(2) / name
    if (mpi_library == '' and folder.startswith('-L') and fs.exists(file)
        and '-l' + name.substring(3, -3) in mpi_link_args)
      mpi_library = run_command('realpath', file, check: true).stdout().strip()
    endif
  endforeach
endforeach

farside_run = executable('farside-run', 'run/main.cpp', 'run/program.cpp',
  include_directories: [public_include, private_include],
  cpp_args: mpi_compile_args + [
    '-DFARSIDE_VERSION="@0@"'.format(meson.project_version()),
    f'-DFARSIDE_LIBDIR="@libdir_from_bindir@"',
    f'-DFARSIDE_MPI_LIBRARY="@mpi_library@"',
    '-DFARSIDE_PMPI_LIBRARY="libfarside-mpi.so.@0@"'.format(meson.project_version().split('.')[0]),
    '-DFARSIDE_HAS_OSC=@0@'.format(routes.contains('osc').to_int()),
  ],
  install: true)

subdir('info')
subdir('profile')
