library_sources += files(
  'backend.cpp',
  'cma.cpp',
  'doorbell.cpp',
  'ring.cpp',
)
