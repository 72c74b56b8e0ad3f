library_sources += files(
  'decoder.cpp',
  'engine.cpp',
  'lane.cpp',
  'load_guard.cpp',
  'loader.cpp',
  'natives.cpp',
  'outbox.cpp',
  'progress_thread.cpp',
  'results.cpp',
  'server.cpp',
  'stream.cpp',
  'wait.cpp',
  'worker.cpp',
)
subdir('shm')
subdir('watchdog')
