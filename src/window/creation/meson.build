library_sources += files(
  'creation.cpp',
  'node_plan.cpp',
  'terms.cpp',
)
