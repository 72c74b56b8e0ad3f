# Finds the MPI of the `mpi` option by asking its compiler wrapper for the flags. Defines:
#   mpi_dep, and the mpi_compile_args and mpi_link_args that make it up
#   mpi_kind ('openmpi', 'mpich', which covers its derivatives, or 'abi' for MPI-5's standard ABI)
#   and mpi_version
#   mpicc, and the mpirun and mpifort beside it, which may be not found

fs = import('fs')
mpi_choice = get_option('mpi')
mpi_is_named = mpi_choice in ['openmpi', 'mpich']
if mpi_is_named
  # Debian installs both MPIs side by side under these names.
  mpicc = find_program('mpicc.' + mpi_choice, 'mpicc', required: false)
else
  mpicc = find_program(mpi_choice, required: false)
endif
if not mpicc.found()
  error(f'No mpicc for -Dmpi=@mpi_choice@. Run scripts/install-dependencies, or choose openmpi,',
        'mpich or the path of an mpicc.')
endif

mpi_compile_args = ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']
mpi_link_args = []
foreach flag : run_command(mpicc, '-show', check: true).stdout().split()
  if flag.startswith('-I') and flag != '-I/usr/include'
    mpi_compile_args += '-isystem' + flag.substring(2)
  elif flag.startswith('-D')
    mpi_compile_args += flag
  elif flag.startswith('-L') and not flag.startswith('-L/usr/lib/')
    mpi_link_args += [flag, '-Wl,-rpath,' + flag.substring(2)]
  elif flag.startswith('-L') or flag.startswith('-l') or flag == '-Wl,--allow-shlib-undefined'
    mpi_link_args += flag
  endif
endforeach
mpi_dep = declare_dependency(compile_args: mpi_compile_args, link_args: mpi_link_args)

mpi_probe = {'prefix': '#include <mpi.h>', 'args': mpi_compile_args}
if cc.get_define('OPEN_MPI', kwargs: mpi_probe) != ''
  mpi_kind = 'openmpi'
  mpi_version_parts = []
  foreach part : ['MAJOR', 'MINOR', 'RELEASE']
    mpi_version_parts += cc.get_define(f'OMPI_@part@_VERSION', kwargs: mpi_probe)
  endforeach
  mpi_version = '.'.join(mpi_version_parts)
elif (cc.get_define('MPICH_VERSION', kwargs: mpi_probe) == ''
      and cc.get_define('MPI_ABI_VERSION', kwargs: mpi_probe) != '')
  mpi_kind = 'abi'
  mpi_version = '.'.join([cc.get_define('MPI_ABI_VERSION', kwargs: mpi_probe),
                          cc.get_define('MPI_ABI_SUBVERSION', kwargs: mpi_probe)])
else
  mpi_kind = 'mpich'
  mpi_version = cc.get_define('MPICH_VERSION', kwargs: mpi_probe).strip('"')
endif
if mpi_version == ''
  error(mpicc.full_path(), 'is not for Open MPI, MPICH or one of its derivatives, or the standard ABI.')
elif mpi_is_named and mpi_kind != mpi_choice
  error(f'-Dmpi=@mpi_choice@, but', mpicc.full_path(), f'is @mpi_kind@\'s. Pass -Dmpi=@mpi_kind@,',
        'or the path of the right mpicc.')
endif

# mpicc.mpich gives mpirun.mpich, and so on.
mpi_bin = fs.parent(mpicc.full_path())
mpi_wrapper = fs.name(mpicc.full_path())
mpi_suffix = mpi_wrapper.startswith('mpicc.') ? mpi_wrapper.substring(5) : ''
mpirun = find_program(mpi_bin / 'mpirun' + mpi_suffix, mpi_bin / 'mpiexec' + mpi_suffix,
                      required: false)
mpifort = find_program(mpi_bin / 'mpifort' + (mpi_kind == 'abi' ? '_abi' : mpi_suffix),
                       required: false)
