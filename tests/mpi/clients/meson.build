# Fortran, and programs on other people's libraries. Each is tested where it is installed.
clients = {} # name: the command
large_clients = {}

gfortran = find_program('gfortran', required: false)
fortran = [mpifort, '@INPUT@', '-o', '@OUTPUT@']
foreach flag : mpi_link_args
  fortran += flag.startswith('-Wl,-rpath,') ? flag : []
endforeach
has_fortran = mpifort.found() and gfortran.found()
if has_fortran
  # conda-forge's wrappers name a compiler of their own.
  fortran_env = {'OMPI_FC': gfortran.full_path(), 'MPICH_FC': gfortran.full_path()}
endif

# mpif.h and MPICH's mpi module have no interfaces, so one call sees buffers of several types.
lenient = ['-fallow-argument-mismatch', '-w']
integer16 = '-DHAS_INTEGER16=.@0@.'.format(
  mpi_kind == 'mpich' and mpi_version.version_compare('>=5'))
bindings = {}
foreach binding : has_fortran ? ['77', '90', '2008'] : []
  flags = [integer16, '-DBINDING=' + binding, binding == '2008' ? [] : lenient]
  # Only the release of gfortran that built an MPI's modules can read them.
  trial = run_command(mpifort, '-fsyntax-only', flags, files('bindings.F90'), env: fortran_env,
    check: false)
  if trial.stderr().contains('different version of GNU Fortran')
    warning(f'Fortran @binding@ is not tested: this gfortran cannot read the MPI\'s modules.')
    continue
  endif
  bindings += {binding: custom_target('fortran-' + binding, input: 'bindings.F90',
    output: 'fortran-' + binding, env: fortran_env, build_by_default: true,
    command: [fortran, flags])}
endforeach

# Debian builds these for its own Open MPI.
if get_option('mpi') == 'openmpi'
  python = find_program('/usr/bin/python3', required: false)
  find_mpi4py = 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("mpi4py"))'
  if python.found() and run_command(python, '-c', find_mpi4py, check: false).returncode() == 0
    clients += {'mpi4py': [python.full_path(), '-m', 'mpi4py', files('windows.py')]}
  endif
  if has_fortran and cc.find_library('caf_openmpi', required: false).found()
    clients += {'coarrays': custom_target('coarrays', input: 'coarrays.f90', output: 'coarrays',
      command: [fortran, '-fcoarray=lib', '-lcaf_openmpi'], build_by_default: true)}
  endif
  global_arrays = [mpi_dep]
  has_global_arrays = has_fortran
  foreach library : ['ga-openmpi', 'armci-openmpi', 'scalapack-openmpi', 'lapack', 'blas', 'm']
    global_arrays += cc.find_library(library, required: false)
    has_global_arrays = has_global_arrays and global_arrays[-1].found()
  endforeach
  if has_global_arrays
    large_clients += {'global-arrays': executable('global-arrays', 'global_arrays.c',
      dependencies: global_arrays, link_args: ['-lgfortran'])}
  endif
  nwchem = find_program('nwchem.openmpi', required: false)
  if nwchem.found()
    large_clients += {'nwchem': nwchem.full_path()}
  endif
endif

foreach route : routes
  run = [farside_run, '--route', route]
  foreach binding, program : bindings
    test(f'mpi-@route@-fortran-@binding@', carried, kwargs: drop_in,
      args: ['2', 'shm_batched_ops', launch.full_path(), run, program])
  endforeach
  foreach name : ['shm', route == 'osc' ? 'ucx-hosts' : 'ofi-hosts']
    foreach client, command : name in paths ? clients + large_clients : {}
      test(f'mpi-@route@-@client@-@name@', carried,
        kwargs: drop_in + {'suite': client in clients ? 'mpi' : 'large'},
        args: ['4', name == 'shm' ? 'direct_ops' : 'network_batched_ops',
               client == 'nwchem' ? files('nwchem.sh') : [],
               launch.full_path(), paths[name]['args'], run, command])
    endforeach
  endforeach
endforeach
