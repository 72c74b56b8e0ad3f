library_sources += files(
  'faults.cpp',
  'idle_threads.cpp',
  'stats.cpp',
  'version.cpp',
)
subdir('os')
subdir('settings')

built = configuration_data()
built.set_quoted('FARSIDE_BUILT_VERSION', meson.project_version())
configure_file(output: 'built.h', configuration: built)
