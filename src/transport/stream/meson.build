library_sources += files(
  'lane.cpp',
  'natives.cpp',
  'outbox.cpp',
  'results.cpp',
  'stream.cpp',
)
