library_sources += files(
  'arbiter.cpp',
  'arbitration.cpp',
  'card_locks.cpp',
  'deferred_lock.cpp',
  'lock_all.cpp',
  'lock_server.cpp',
  'locks.cpp',
  'node_locks.cpp',
  'rank_locks.cpp',
)
