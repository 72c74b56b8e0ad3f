library_sources += files(
  'exposed_memory.cpp',
  'fast_paths.cpp',
  'health.cpp',
  'heap_state.cpp',
  'quiescence.cpp',
  'reduction.cpp',
  'regions.cpp',
)
subdir('access')
subdir('creation')
subdir('functions')
subdir('insight')
subdir('lists')
subdir('native')
subdir('requests')
