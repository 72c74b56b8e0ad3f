library_sources += files(
  'caller.cpp',
  'dispatcher.cpp',
  'table.cpp',
)
