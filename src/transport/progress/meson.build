library_sources += files(
  'engine.cpp',
  'engine_directory.cpp',
  'engine_liveness.cpp',
  'engine_parting.cpp',
  'progress_thread.cpp',
  'wait.cpp',
  'worker.cpp',
)
