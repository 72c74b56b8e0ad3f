library_sources += files(
  'load_guard.cpp',
  'loader.cpp',
  'platform.cpp',
)
subdir('shm')
subdir('stream')
subdir('server')
subdir('directory')
subdir('progress')
subdir('liveness')
