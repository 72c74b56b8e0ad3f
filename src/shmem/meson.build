subdir('api')

farside_shmem_lib = shared_library('farside-shmem',
  shmem_generated,
  'calls/atomics.cpp',
  'calls/collectives.cpp',
  'calls/contexts.cpp',
  'calls/locks.cpp',
  'calls/memory.cpp',
  'calls/setup.cpp',
  'calls/teams.cpp',
  'calls/transfers.cpp',
  'calls/waits.cpp',
  'job/ending.cpp',
  'job/environment.cpp',
  'job/executable.cpp',
  'job/host_mpi.cpp',
  'job/job.cpp',
  'job/symmetric.cpp',
  include_directories: [shmem_include, private_include],
  dependencies: [farside_dep, dl_dep],
  cpp_args: '-fno-plt',
  gnu_symbol_visibility: 'inlineshidden',
  # Its handler for the process's exit must not be unloaded.
  link_args: ['-Wl,-z,nodelete', export_args],
  link_depends: export_map,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN')
farside_shmem_dep = declare_dependency(link_with: farside_shmem_lib,
  sources: [shmem_generated[0], shmem_generated[1]],
  include_directories: shmem_include,
  dependencies: farside_dep)

# The wrappers find the rest by relative paths too.
foreach name, compiler : {'farside-oshcc': ['SHMEM_CC', 'cc'], 'farside-oshc++': ['SHMEM_CXX', 'c++']}
  configure_file(input: 'wrapper.in', output: name, install_dir: get_option('bindir'),
    configuration: {
      'NAME': name,
      'VARIABLE': compiler[0],
      'COMPILER': compiler[1],
      'INCLUDEDIR': run_command(relative_path, prefix / get_option('bindir'),
        prefix / get_option('includedir'), check: true).stdout().strip(),
      'LIBDIR': libdir_from_bindir,
      'MPI_COMPILE_ARGS': '"' + '" "'.join(mpi_compile_args) + '"',
      'MPI_LINK_ARGS': '"' + '" "'.join(mpi_link_args) + '"',
    })
endforeach
