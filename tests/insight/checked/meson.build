# The examples and the correct programs of the other suites under the checking mode, where any report
# fails the run. What is left out breaks a rule on purpose, or tests what the mode changes.
left_out = {
  'api': [
    # It races.
    'Revoking.FollowsFromAnExceptionOnOneRank/*',
    # It stops a rank, whose referee must answer.
    'Contexts.FlushWithoutWaitingForEachOther',
    # They need a deferred lock to be deferred.
    'Locking.ABatchThatWaitsHoldsUpNoOtherWindow',
    'ThreadsLock.DoesNotWaitForTheDeferredLockOfAnother',
    # They count messages.
    'Batching.*', '*.CostsMessages*',
    # They are not in the daily runs either.
    'Limits.*', 'Large.*',
  ],
  'irregular': [
    'Collectives.FailAlikeForOneRanksBadArguments', # mismatches its calls
    'Collectives.CrossTheNetworkOnly*', # counts messages
    'Batching.*', # count messages, stop a rank, and race
  ],
  'heap': ['SegmentReduction.*NeedsNoMessages*'], # counts messages
  'c': ['CApi.AllocatesNothingPerRequest', '*.Probes*'], # count allocations, and use no window
  'shmem': ['Card.*'], # need a card
  'mpi': [
    'Flush.KeepsAGetBehindAPutOrAnAtomic', # races
    'Nesting.*', 'ThreadsOverTcp.*', 'ManyWindows.*', # measure memory or count messages
  ],
}
# The settings, and the program with its arguments.
checked = {
  'api': [['FARSIDE_CONTEXTS=3'], [api_test]],
  'irregular': [[], [irregular_test]],
  'heap': [[], [heap_test]],
  'c': [[], [c_test]],
  'ordering': [['FARSIDE_NATIVE_THRESHOLD=4k'], [ordering_test]],
  'shmem': [['SHMEM_SYMMETRIC_SIZE=8M'], [shmem_test]],
}
foreach route : routes
  checked += {'mpi-' + route: [[], ['--route', route, plain_mpi_test, '--mpi-threads']]}
endforeach
foreach name, example : examples
  checked += {'example-' + name: [[], [example]]}
endforeach

daily = ['ordering', 'example-halo_exchange', 'example-hash_table', 'example-work_queue']
foreach name, row : checked
  skipped = left_out.get(name.split('-')[0], [])
  filter = skipped == [] ? [] : ['--gtest_filter=-' + ':'.join(skipped)]
  foreach path : ['shm', name in ['api', 'heap', 'mpi-osc'] ? 'ofi-nodes' : 'ucx-nodes']
    if path in paths
      test(f'checked-@name@-@path@', launch, kwargs: insight_run + {'timeout': 900},
        args: [paths[path]['args'], row[0], farside_run, '--check', row[1], filter],
        suite: path == 'shm' and name in daily ? 'insight' : 'checked')
    endif
  endforeach
endforeach
