library_sources += files(
  'introductions.cpp',
  'network_start.cpp',
  'rendezvous.cpp',
  'sharing.cpp',
)
