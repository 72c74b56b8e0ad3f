library_sources += files(
  'load_guard.cpp',
  'loader.cpp',
)
subdir('shm')
subdir('watchdog')
