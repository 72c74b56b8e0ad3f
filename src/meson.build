private_include = include_directories('.')

library_sources = []
subdir('core')
subdir('profile')
subdir('memory')
subdir('data')
subdir('bootstrap')
subdir('transport')
subdir('team')
subdir('window')
subdir('sync')
subdir('check')
subdir('runtime')
subdir('c')

# Unit tests link the internals, which the shared library hides.
farside_internals = static_library('farside-internals', library_sources,
  include_directories: [public_include, private_include],
  dependencies: [mpi_dep, hwloc_dep, threads_dep, dl_dep],
  # Arm would fuse a complex product's multiplies and adds, and so round otherwise than x86.
  cpp_args: ['-fno-semantic-interposition', '-ffp-contract=off'],
  gnu_symbol_visibility: 'inlineshidden',
  pic: true)
internals_dep = declare_dependency(link_with: farside_internals,
  include_directories: [public_include, private_include],
  dependencies: [mpi_dep, threads_dep])

farside_lib = shared_library('farside',
  link_whole: farside_internals,
  dependencies: [mpi_dep, hwloc_dep, threads_dep, dl_dep],
  link_args: [export_args, '-Wl,-Bsymbolic-functions'],
  link_depends: export_map,
  version: meson.project_version(),
  install: true)
farside_dep = declare_dependency(link_with: farside_lib,
  include_directories: public_include,
  dependencies: [mpi_dep, threads_dep])

# Loaded at run time, so a test that uses the network lists them under `depends`.
network_modules = []
module_dir = get_option('libdir') / 'farside'
subdir('transport/ofi')
subdir('transport/ucx')
subdir('mpi')
subdir('shmem')
subdir('tools')
