library_sources += files(
  'agreement.cpp',
  'barrier.cpp',
  'courier.cpp',
  'introductions.cpp',
  'network_start.cpp',
  'roster.cpp',
  'team.cpp',
  'team_state.cpp',
)
