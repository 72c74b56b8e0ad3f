subdir('open_mpi')

# MPI's semantics, of which each route gets a hidden copy.
semantics_dep = declare_dependency(
  link_whole: static_library('farside-mpi-semantics',
    'calls/request.cpp',
    'calls/transfer.cpp',
    'devices.cpp',
    'failure.cpp',
    'inheritance.cpp',
    has_internals ? 'open_mpi/internals.c' : 'open_mpi/no_internals.c',
    'parameters.cpp',
    'progress.cpp',
    'session.cpp',
    'types/contents.cpp',
    'types/datatype.cpp',
    'types/flatten.cpp',
    'types/predefined.cpp',
    'window/epochs.cpp',
    'window/hints.cpp',
    'window/views.cpp',
    'window/window.cpp',
    include_directories: [public_include, private_include],
    dependencies: mpi_dep,
    c_args: internals_c_args,
    cpp_args: '-fno-plt',
    gnu_symbol_visibility: 'inlineshidden',
    pic: true),
  compile_args: '-fno-plt',
  # The host keeps callbacks into a route until the process ends.
  link_args: ['-Wl,-z,nodelete', export_args] + (has_internals ? ['-lopen-pal'] : []),
  include_directories: private_include,
  dependencies: [farside_dep, dl_dep])

# The routes' names, and what a test that uses farside-run lists under `depends`.
routes = []
route_libraries = []
subdir('pmpi')
subdir('osc')
subdir('check')
