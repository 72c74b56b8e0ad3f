library_sources += files(
  'epochs.cpp',
  'fence.cpp',
  'signals.cpp',
)
subdir('lock')
