library_sources += files(
  'base.cpp',
  'heap.cpp',
  'layout.cpp',
  'operation.cpp',
  'runtime.cpp',
  'settings.cpp',
  'window.cpp',
)
