library_sources += files(
  'agreement.cpp',
  'barrier.cpp',
  'courier.cpp',
  'epochs.cpp',
  'introductions.cpp',
  'roster.cpp',
  'team.cpp',
  'team_state.cpp',
)
