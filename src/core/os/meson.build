library_sources += files(
  'proc.cpp',
)
