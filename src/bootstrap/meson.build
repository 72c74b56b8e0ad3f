library_sources += files(
  'host.cpp',
  'mpi.cpp',
  'topology.cpp',
)
