library_sources += files(
  'topology.cpp',
)
