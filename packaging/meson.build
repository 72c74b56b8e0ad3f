# How other projects find farside: as a Meson subproject, by pkg-config and by CMake.

meson.override_dependency('farside', farside_dep)
meson.override_dependency('farside-shmem', farside_shmem_dep)

install_subdir('../include', install_dir: get_option('includedir'), strip_directory: true)

import('pkgconfig').generate(farside_lib,
  description: 'One-sided communication over shared memory, libfabric and UCX',
  extra_cflags: mpi_compile_args,
  libraries: mpi_link_args + ['-pthread'],
  variables: {'mpi': mpi_kind, 'mpi_version': mpi_version})

import('pkgconfig').generate(farside_shmem_lib,
  description: 'OpenSHMEM 1.6 on farside',
  subdirs: 'farside-shmem',
  requires: farside_lib)

cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'INCLUDEDIR': run_command(relative_path, prefix / get_option('libdir'),
    prefix / get_option('includedir'), check: true).stdout().strip(),
  'MPI_KIND': mpi_kind,
  'MPI_VERSION': mpi_version,
  'MPI_COMPILE_ARGS': ';'.join(mpi_compile_args),
  'MPI_LINK_ARGS': ';'.join(mpi_link_args),
}
foreach file : ['farside-config.cmake', 'farside-config-version.cmake']
  configure_file(input: file + '.in', output: file, configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake/farside')
endforeach
