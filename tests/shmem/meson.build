shmem_test = executable('shmem_test', 'atomic_test.cpp', 'fixture.cpp', 'heap_test.cpp',
  'team_test.cpp', 'transfer_test.cpp',
  dependencies: [farside_shmem_dep, runtime_dep],
  override_options: quick_to_compile)

foreach name : ['shm', 'ofi-native', 'ofi-hosts', 'ucx-nodes', 'strict', 'card', 'card-unserved']
  if name not in paths
    continue
  endif
  # Only some paths have a card, and only some have small puts in batches.
  left_out = name.startswith('card') ? 'Batches.*' : 'Card.*'
  left_out += name in ['ofi-native', 'strict'] ? ':Batches.*' : ''
  suites = [paths[name]['suite'], 'shmem'] + (name == 'ucx-nodes' ? ['address', 'threads'] : [])
  runs += [['shmem-' + name, paths[name], suites,
    ['SHMEM_SYMMETRIC_SIZE=8M', shmem_test, '--gtest_filter=-' + left_out]]]
endforeach

shmem_job = executable('shmem-job', 'job.c', dependencies: farside_shmem_dep)
shmem_jobs = {'programs': [farside_run], 'variables': [], 'global_exit': [], 'misuse': []}
foreach name : ['ofi-native', 'ucx-native']
  shmem_jobs += name in paths ? {'global_exit-' + name: paths[name]['args']} : {}
endforeach
if mpi_kind == 'openmpi' and mpi_version.startswith('4.')
  shmem_jobs += {'deaths': []}
  shmem_jobs += 'ucx-native' in paths ? {'deaths-ucx': paths['ucx-native']['args']} : {}
endif
foreach name, arguments : shmem_jobs
  test('shmem-' + name, find_program('jobs.sh'), suite: ['shmem', 'mpi'],
    args: [name.split('-')[0], launch.full_path(), shmem_job, arguments],
    depends: route_libraries + network_modules, is_parallel: false, timeout: 120)
endforeach
