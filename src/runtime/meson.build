library_sources += files(
  'heap.cpp',
  'process.cpp',
  'raw_window.cpp',
  'runtime.cpp',
  'window_state.cpp',
)
