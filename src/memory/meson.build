library_sources += files(
  'announcements.cpp',
  'arena.cpp',
  'headroom.cpp',
  'range_allocator.cpp',
  'shared_memory.cpp',
)
