library_sources += files(
  'announcements.cpp',
  'arena.cpp',
  'file_handle.cpp',
  'file_server.cpp',
  'fork_copy.cpp',
  'globals.cpp',
  'headroom.cpp',
  'huge_pages.cpp',
  'range_allocator.cpp',
  'shared_memory.cpp',
  'slabs.cpp',
  'write_pause.cpp',
)
