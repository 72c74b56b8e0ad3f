library_sources += files(
  'engine.cpp',
  'progress_thread.cpp',
  'wait.cpp',
  'worker.cpp',
)
