scenes = {
  'native': executable('native-scenes', 'native.cpp', dependencies: farside_dep,
    override_options: quick_to_compile),
  'mpi': executable('mpi-scenes', 'mpi.c', include_directories: tests_include,
    dependencies: mpi_dep),
  'shmem': executable('shmem-scenes', 'shmem.c', include_directories: tests_include,
    dependencies: farside_shmem_dep),
}
