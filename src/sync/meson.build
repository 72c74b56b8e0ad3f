library_sources += files(
  'epochs.cpp',
)
