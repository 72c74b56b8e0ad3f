# Whether Open MPI's own structures can be used. Defines has_internals, and internals_c_args for the
# C files that use them.

internals_c_args = []
has_internals = false
if mpi_kind != 'openmpi' or not (mpi_version.startswith('4.1.') or mpi_version.startswith('5.0.'))
  subdir_done()
endif

if mpi_version.startswith('5.0.')
  # Searched last, so an installation that does have those headers keeps its own.
  internals_c_args += '-idirafter' + meson.current_source_dir() / 'omitted'
  pmix_dep = dependency('pmix', method: 'pkg-config', required: false)
  if pmix_dep.found() # or else Open MPI has a PMIx of its own, among its headers
    internals_c_args += '-idirafter' + pmix_dep.get_variable('includedir')
  endif
endif

has_internals = cc.check_header('ompi/win/win.h', prefix: '#include "ompi_config.h"',
  args: mpi_compile_args + internals_c_args)
