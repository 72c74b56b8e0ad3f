library_sources += files(
  'proc.cpp',
  'process_id.cpp', 'thread_number.cpp',
)
