library_sources += files(
  'flows.cpp',
  'observed_port.cpp',
  'tallies.cpp',
  'vocabulary.cpp',
)
