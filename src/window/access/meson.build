library_sources += files(
  'encoder.cpp',
  'port.cpp',
  'port_completion.cpp',
  'port_list.cpp',
  'port_lone.cpp',
  'port_native.cpp',
  'ports.cpp',
  'raw_view.cpp',
  'targets.cpp',
  'transfer.cpp',
)
