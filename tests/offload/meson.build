# What a card does for a target that does nothing. scripts/test-verbs runs StoppedTarget too.
offload_test = executable('offload_test', 'round_trips_test.cpp', 'stopped_test.cpp',
  kwargs: rank_program)
offload_mpi_test = executable('offload_mpi_test', 'drop_in_test.cpp', '../mpi/support.cpp',
  dependencies: ranks_dep, override_options: quick_to_compile)

transfers = 'StoppedTarget.*:Runs.*:RoundTrips.OfTransfers'
synchronizes = transfers + ':StoppedOwner.*:RoundTrips.*'
# The test provider's coherent atomics need a thread in the target, so that is not stopped.
foreach name, filters : {
  # path             native API                     drop-in
  'card-transfers': [transfers,                     'StoppedTarget.*'],
  'card':           [synchronizes,                  'Stopped*'],
  'card-nodes':     [synchronizes,                  ''],
  'card-coherent':  ['RoundTrips.*:Coherent.*',     ''],
  'card-unserved':  [synchronizes + ':Unserved.*',  '*'],
}
  if name not in paths
    continue
  endif
  suites = name == 'card-unserved' ? ['ranks', 'address'] : 'ranks'
  runs += [['offload-' + name, paths[name], suites,
    ['FARSIDE_BATCH_DELAY=0', offload_test, '--gtest_filter=' + filters[0]]]] # they count messages
  foreach route : filters[1] == '' ? [] : routes
    test(f'offload-@route@-@name@', find_program('../mpi/carried.sh'), suite: 'mpi',
      kwargs: rank_run + {'depends': route_libraries + network_modules},
      args: ['4', 'windows', launch.full_path(), paths[name]['args'], farside_run, '--route', route,
             offload_mpi_test, '--gtest_filter=' + filters[1]])
  endforeach
endforeach
foreach route : 'card' in paths and mpi_kind == 'openmpi' ? routes : []
  test(f'offload-@route@-parameter', find_program('../mpi/carried.sh'), suite: 'mpi',
    kwargs: rank_run + {'depends': route_libraries + network_modules},
    args: ['4', 'windows', launch.full_path(), paths['card']['args'],
           'OMPI_MCA_osc_rdma_acc_single_intrinsic=1', farside_run, '--route', route,
           offload_mpi_test, '--gtest_filter=Undeclared.*'])
endforeach
