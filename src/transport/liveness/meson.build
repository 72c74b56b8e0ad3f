library_sources += files(
  'card.cpp',
  'host_watcher.cpp',
  'lifeline.cpp',
  'listener.cpp',
  'own_descriptor.cpp',
  'poller.cpp',
  'route.cpp',
  'watchdog.cpp',
)
