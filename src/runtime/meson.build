library_sources += files(
  'process.cpp',
  'raw_window.cpp',
  'runtime.cpp',
  'window_state.cpp',
)
