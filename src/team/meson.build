library_sources += files(
  'agreement.cpp',
  'barrier.cpp',
  'courier.cpp',
  'exchanges.cpp',
  'roster.cpp',
  'standstill.cpp',
  'team.cpp',
  'team_state.cpp',
)
subdir('collectives')
subdir('insight')
subdir('meeting')
