library_sources += files(
  'host_ring.cpp',
  'introductions.cpp',
  'network_start.cpp',
  'rendezvous.cpp',
  'sharing.cpp',
)
