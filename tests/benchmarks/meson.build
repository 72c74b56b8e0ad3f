smoke_test = find_program('smoke_test.sh')
foreach name : ['shm', 'ofi-nodes', 'ucx-hosts']
  if name in paths
    test('bench-' + name, smoke_test, suite: ['benchmarks', paths[name]['suite']],
      args: ['native', launch.full_path()] + paths[name]['args'] + [farside_bench],
      depends: network_modules, is_parallel: false, timeout: 120)
  endif
endforeach

test('bench-shmem', find_program('shmem_test.sh'), suite: ['benchmarks', 'shmem'],
  args: [launch.full_path(), farside_bench], is_parallel: false, timeout: 120)

foreach route : routes
  test('bench-' + route, smoke_test, suite: ['benchmarks', 'mpi'],
    args: ['mpi', launch.full_path(), '-n', '3', farside_run, '--route', route, farside_bench],
    depends: route_libraries, is_parallel: false, timeout: 120)
endforeach

test('bench-complaints', find_program('complaints_test.sh'), suite: 'benchmarks',
  args: [launch.full_path(), farside_bench, shared_module('lossy-mpi', 'lossy_mpi.c',
    dependencies: mpi_dep)],
  is_parallel: false, timeout: 120)

test('compare', find_program('compare_test.py'), suite: ['benchmarks', 'unit'], timeout: 60)
