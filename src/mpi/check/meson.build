route_libraries += shared_module('farside-check', 'host_calls.cpp',
  name_prefix: '',
  include_directories: [public_include, private_include],
  dependencies: [mpi_dep, dl_dep],
  gnu_symbol_visibility: 'inlineshidden',
  link_args: export_args,
  link_depends: export_map,
  install: true,
  install_dir: module_dir)
