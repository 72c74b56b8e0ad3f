farside_mpi_lib = shared_library('farside-mpi',
  'access.cpp',
  'completion.cpp',
  'fortran.cpp',
  'light_shells.cpp',
  'shells.cpp',
  'spawn.cpp',
  'startup.cpp',
  'windows.cpp',
  dependencies: semantics_dep,
  gnu_symbol_visibility: 'inlineshidden',
  link_depends: export_map,
  version: meson.project_version(),
  install: true,
  install_rpath: '$ORIGIN')
routes += 'pmpi'
route_libraries += farside_mpi_lib
