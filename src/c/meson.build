library_sources += files(
  'base.cpp',
  'collective.cpp',
  'function.cpp',
  'heap.cpp',
  'layout.cpp',
  'list.cpp',
  'operation.cpp',
  'runtime.cpp',
  'settings.cpp',
  'window.cpp',
)
