library_sources += files(
  'heap.cpp',
  'process.cpp',
  'profiler.cpp',
  'raw_window.cpp',
  'runtime.cpp',
  'window_state.cpp',
)
