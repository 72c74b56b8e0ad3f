library_sources += files(
  'checker.cpp',
  'findings.cpp',
  'held.cpp',
  'history.cpp',
  'host.cpp',
  'referee.cpp',
  'roll_call.cpp',
  'tripwires.cpp',
  'window_check.cpp',
  'window_sync.cpp',
)
