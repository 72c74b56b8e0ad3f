library_sources += files(
  'tallies.cpp',
  'vocabulary.cpp',
)
