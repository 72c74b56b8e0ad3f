library_sources += files(
  'checkup.cpp',
  'host_watcher.cpp',
  'inquiries.cpp',
  'own_descriptor.cpp',
  'poller.cpp',
  'watchdog.cpp',
)
subdir('remote')
