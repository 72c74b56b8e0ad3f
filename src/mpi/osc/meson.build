if not has_internals
  message('No osc route: it needs the development headers of Open MPI 4.1 or 5.0.')
  subdir_done()
endif

version_parts = meson.project_version().split('.')
route_libraries += shared_module('mca_osc_farside',
  mpi_version.startswith('4.') ? 'children_4.c' : 'children_5.c',
  'component.c',
  'module.cpp',
  'pool.c',
  'variables.cpp',
  name_prefix: '',
  c_args: internals_c_args + [
    '-DFARSIDE_MAJOR=' + version_parts[0],
    '-DFARSIDE_MINOR=' + version_parts[1],
    '-DFARSIDE_PATCH=' + version_parts[2],
  ],
  dependencies: semantics_dep,
  link_depends: export_map,
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: module_dir,
  install_rpath: '$ORIGIN/..')
routes += 'osc'
