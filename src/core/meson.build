library_sources += files(
  'faults.cpp',
)
