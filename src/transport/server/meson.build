library_sources += files(
  'decoder.cpp',
  'server.cpp',
)
