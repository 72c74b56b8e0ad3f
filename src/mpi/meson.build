# MPI's semantics, of which each route gets a hidden copy.
semantics_dep = declare_dependency(
  link_whole: static_library('farside-mpi-semantics',
    'datatype.cpp',
    'epochs.cpp',
    'failure.cpp',
    'flatten.cpp',
    'hints.cpp',
    'parameters.cpp',
    'predefined.cpp',
    'progress.cpp',
    'request.cpp',
    'session.cpp',
    'transfer.cpp',
    'window.cpp',
    include_directories: [public_include, private_include],
    dependencies: mpi_dep,
    cpp_args: '-fno-plt',
    gnu_symbol_visibility: 'inlineshidden',
    pic: true),
  compile_args: '-fno-plt',
  # The host keeps callbacks into a route until the process ends.
  link_args: ['-Wl,-z,nodelete', export_args],
  include_directories: private_include,
  dependencies: [farside_dep, dl_dep])

# The routes' names, and what a test that uses farside-run lists under `depends`.
routes = []
route_libraries = []
subdir('pmpi')
subdir('osc')
