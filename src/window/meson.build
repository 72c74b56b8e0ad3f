library_sources += files(
  'exposed_memory.cpp',
  'fast_paths.cpp',
  'health.cpp',
  'heap.cpp',
  'quiescence.cpp',
  'regions.cpp',
)
subdir('access')
subdir('creation')
subdir('functions')
subdir('lists')
subdir('native')
subdir('requests')
