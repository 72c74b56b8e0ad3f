library_sources += files(
  'cursor.cpp',
  'element.cpp',
  'faults.cpp',
  'kernels.cpp',
  'layout.cpp',
  'run.cpp',
  'setting_text.cpp',
  'settings.cpp',
  'stats.cpp',
)
