library_sources += files(
  'card.cpp',
  'checkup.cpp',
  'host_watcher.cpp',
  'inquiries.cpp',
  'intercom.cpp',
  'lifeline.cpp',
  'listener.cpp',
  'own_descriptor.cpp',
  'poller.cpp',
  'reach.cpp',
  'route.cpp',
  'watchdog.cpp',
)
