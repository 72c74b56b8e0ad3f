library_sources += files(
  'heap.cpp',
  'process.cpp',
  'profiler.cpp',
  'raw_window.cpp',
  'raw_window_sync.cpp',
  'runtime.cpp',
  'window_state.cpp',
)
