library_sources += files(
  'agreement.cpp',
  'barrier.cpp',
  'courier.cpp',
  'introductions.cpp',
  'network_start.cpp',
  'rendezvous.cpp',
  'roster.cpp',
  'sharing.cpp',
  'standstill.cpp',
  'team.cpp',
  'team_state.cpp',
)
