library_sources += files(
  'caller.cpp',
  'caller_receipts.cpp',
  'dispatcher.cpp',
  'table.cpp',
)
