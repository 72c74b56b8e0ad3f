library_sources += files(
  'atomicity.cpp',
  'column.cpp',
  'cursor.cpp',
  'element.cpp',
  'kernels.cpp',
  'layout.cpp',
  'run.cpp',
)
