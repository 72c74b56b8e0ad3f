library_sources += files(
  'card.cpp',
  'intercom.cpp',
  'lifeline.cpp',
  'listener.cpp',
  'reach.cpp',
  'route.cpp',
)
