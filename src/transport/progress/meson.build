library_sources += files(
  'engine.cpp',
  'engine_liveness.cpp',
  'progress_thread.cpp',
  'wait.cpp',
  'worker.cpp',
)
