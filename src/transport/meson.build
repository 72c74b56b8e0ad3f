library_sources += files(
  'load_guard.cpp',
  'loader.cpp',
)
subdir('shm')
subdir('stream')
subdir('server')
subdir('progress')
subdir('liveness')
