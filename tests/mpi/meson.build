# The drop-in, through programs that know only MPI.
plain_mpi_test = executable('mpi-test',
  'data_test.cpp',
  'datatype_test.cpp',
  'error_test.cpp',
  'leniency_test.cpp',
  'lock_test.cpp',
  'many_windows_test.cpp',
  'nesting_test.cpp',
  'support.cpp',
  'sync_test.cpp',
  'thread_test.cpp',
  'window_test.cpp',
  cpp_args: has_internals ? ['-DHAS_INTERNALS'] : [],
  dependencies: ranks_dep,
  override_options: quick_to_compile)
job = executable('job', 'job.c', dependencies: mpi_dep)
spawner = executable('spawner', 'spawner.c', dependencies: mpi_dep)
device_test = executable('device-test', 'device_test.cpp', 'support.cpp',
  link_with: shared_library('cuda', 'device_driver.c', include_directories: tests_include,
    soversion: '1'),
  dependencies: ranks_dep,
  override_options: quick_to_compile)
has_sessions = cc.get_define('MPI_SESSION_NULL', kwargs: mpi_probe) != ''
if has_sessions
  sessions = executable('sessions', 'sessions.c', dependencies: mpi_dep)
endif
if has_cost_test
  mpi_shortage_test = executable('mpi-shortage-test', 'shortage_test.cpp', 'support.cpp',
    replaced_new,
    dependencies: ranks_dep,
    override_options: quick_to_compile)
endif
linked_job = executable('linked-job', 'job.c', link_with: farside_mpi_lib, dependencies: mpi_dep)
stranger = executable('stranger', 'stranger.c',
  link_with: shared_library('mpi', 'stranger.c', c_args: '-DLIBRARY', version: '999.0.0'))

carried = find_program('carried.sh')
jobs = find_program('jobs.sh')
drop_in = {
  'suite': 'mpi',
  'depends': route_libraries + network_modules,
  'is_parallel': false,
  'timeout': 300,
}

# What the statistics must show on each path.
carriers = {
  'shm': 'direct_ops,shm_batched_ops',
  'ofi-native': 'network_native_ops',
  'ofi-batched': 'network_batched_ops',
  'ofi-nodes': 'direct_ops,network_batched_ops',
  'ofi-hosts': 'direct_ops,network_batched_ops',
  'card': 'network_native_ops,network_batched_ops',
  'card-unserved': 'direct_ops,network_native_ops,network_atomic_ops',
  'ucx-native': 'network_native_ops',
  'ucx-batched': 'network_batched_ops',
  'ucx-nodes': 'direct_ops,network_batched_ops',
  'ucx-hosts': 'direct_ops,network_batched_ops',
}
# The routes share all but their edges, so they divide the paths between them.
route_paths = {
  'pmpi': ['shm', 'ofi-batched', 'ucx-native', 'ofi-hosts', 'ucx-nodes', 'card'],
  'osc': ['shm', 'ofi-native', 'ucx-batched', 'ofi-nodes', 'ucx-hosts', 'card-unserved'],
}
# MPICH before 4.3 cannot call farside from inside its own waits, and nor can the standard ABI.
host_has_hook = (mpi_kind == 'openmpi'
                 or (mpi_kind == 'mpich' and mpi_version.version_compare('>=4.3')))

foreach route : routes
  run = [farside_run, '--route', route]
  foreach name : route_paths[route]
    if name in paths
      test(f'mpi-@route@-@name@', carried, kwargs: drop_in,
        args: ['4', carriers[name], launch.full_path(), paths[name]['args'], run, plain_mpi_test,
               '--mpi-threads', '--gtest_filter=-Nesting.*:ManyWindows.*:ThreadsOverTcp.*'])
    endif
  endforeach
  # With nothing counted, the direct path is another branch. Here the errors' sentences show whose
  # calls they are.
  test(f'mpi-@route@-inlined', launch, kwargs: drop_in,
    args: [paths['shm']['args'], run, plain_mpi_test, '--gtest_filter=-Threads*:Nesting.*'])
  # Alone, so that no other test has raised the peak of memory.
  test(f'mpi-@route@-nesting', carried, kwargs: drop_in,
    args: ['1', 'direct_ops', launch.full_path(), '-n', '1', run, plain_mpi_test,
           '--gtest_filter=Nesting.*'])
  test(f'mpi-@route@-devices', carried, kwargs: drop_in,
    args: ['2', 'direct_ops', launch.full_path(), run, device_test,
           '--gtest_filter=-Unchecked.*:' + (route == 'osc' ? 'DeviceWindow.*' : 'DeviceWindowByOsc.*')])
  if host_has_hook
    test(f'mpi-@route@-no-thread', carried, kwargs: drop_in,
      args: ['4', 'shm_batched_ops', launch.full_path(), paths['shm']['args'],
             'FARSIDE_PROGRESS_THREAD=0', run, plain_mpi_test,
             '--gtest_filter=Progress.*:Requests.*/malloced'])
  endif

  job_args = [launch.full_path(), farside_run, route, job]
  test(f'mpi-@route@-endings', jobs, args: ['endings', job_args], kwargs: drop_in)
  test(f'mpi-@route@-launcher', jobs, args: ['launcher', job_args, stranger], kwargs: drop_in)
  network = route == 'osc' ? 'ucx-batched' : 'ofi-batched'
  if network in paths
    test(f'mpi-@route@-round-trips', jobs, args: ['round_trips', job_args, paths[network]['args']],
      kwargs: drop_in)
    test(f'mpi-@route@-contexts', carried, kwargs: drop_in,
      args: ['4', 'network_batched_ops', launch.full_path(), paths[network]['args'], run,
             plain_mpi_test, '--mpi-threads', '--gtest_filter=ThreadsOverTcp.*'])
  endif
  if has_sessions
    # MPICH 4.0 crashes when it starts a second time, without farside too.
    restart = mpi_kind == 'mpich' and mpi_version.version_compare('<5') ? [] : ['again']
    test(f'mpi-@route@-sessions', jobs, kwargs: drop_in,
      args: ['sessions', launch.full_path(), farside_run, route, sessions,
             'overlapping', 'world-last', 'world-within', restart])
  endif
  foreach name : ['shm', network]
    if name in paths and has_cost_test
      test(f'mpi-@route@-shortage-@name@', launch, kwargs: drop_in,
        args: [paths[name]['args'], '-n', '2', run, mpi_shortage_test])
    endif
  endforeach
  if mpi_kind == 'openmpi'
    spawn_args = [launch.full_path(), farside_run, route, spawner]
    test(f'mpi-@route@-spawn', jobs, args: ['spawn', spawn_args], kwargs: drop_in)
    test(f'mpi-@route@-without-farside', jobs, args: ['without_farside', spawn_args],
      kwargs: drop_in)
    test(f'mpi-@route@-parameters', jobs, kwargs: drop_in,
      args: ['parameters', job_args, ofi_dep.found() ? 'ofi' : 'none'])
  endif
  if mpi_kind == 'openmpi' and mpi_version.version_compare('<5')
    foreach name : ['shm', network]
      if name in paths
        test(f'mpi-@route@-death-@name@', jobs, args: ['death', job_args, paths[name]['args']],
          kwargs: drop_in)
      endif
    endforeach
  endif
endforeach

test('mpi-devices-unchecked', carried, kwargs: drop_in,
  args: ['2', 'direct_ops', launch.full_path(), 'FARSIDE_DEVICE_CHECKS=0', farside_run, device_test,
         '--gtest_filter=Unchecked.*'])
test('mpi-linked', jobs, args: ['linked', launch.full_path(), '', '', linked_job], kwargs: drop_in)
if 'osc' in routes
  test('mpi-component', jobs, kwargs: drop_in,
    args: ['component', launch.full_path(), '', '', job, meson.project_build_root() / 'src/mpi/osc'])
endif

# Programs that are not built with a sanitizer cannot load a library that is.
if get_option('b_sanitize') == 'none'
  subdir('clients')
endif
