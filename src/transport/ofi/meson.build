if not ofi_dep.found()
  subdir_done()
endif

network_modules += shared_module('farside-ofi',
  'atomics.cpp',
  'backend.cpp',
  'channel.cpp',
  'domain.cpp',
  'operations.cpp',
  'port.cpp',
  'provider.cpp',
  'selection.cpp',
  'socket_set.cpp',
  name_prefix: '',
  include_directories: [public_include, private_include],
  dependencies: [ofi_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: module_dir)
