library_sources += files(
  'announcements.cpp',
  'arena.cpp',
  'atomicity.cpp',
  'cursor.cpp',
  'element.cpp',
  'faults.cpp',
  'headroom.cpp',
  'kernels.cpp',
  'layout.cpp',
  'proc.cpp',
  'range_allocator.cpp',
  'run.cpp',
  'setting_text.cpp',
  'settings.cpp',
  'shared_memory.cpp',
  'stats.cpp',
  'version.cpp',
)

built = configuration_data()
built.set_quoted('FARSIDE_BUILT_VERSION', meson.project_version())
configure_file(output: 'built.h', configuration: built)
