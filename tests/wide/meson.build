# Other folders' tests again, with teams that count as large. See docs/scale.md.
# Six ranks are the fewest of which some have to search for an address.
six = ['-n', '6']
six_nodes = six + ['TEST_NODES=6']
api = ['FARSIDE_CONTEXTS=3', api_test]
whole_api = api + ['--gtest_filter=@0@:Neighbours.*:@1@'.format(everyday, counting)]
threads = api + ['--gtest_filter=@0@-@1@'.format(threaded, counting)]

foreach row : [
  # name        path          suite                 what to launch
  ['api',       'ucx-native', 'ranks',              six_nodes + whole_api],
  ['api',       'card',       'large',              six_nodes + whole_api],
  ['api',       'ofi-hosts',  'large',              six + whole_api],
  ['threads',   'ucx-nodes',  'threads',            six + threads],
  ['ordering',  'card',       'ranks',              six_nodes + ['TEST_USUAL_PROGRAMS=3', ordering_test]],
  ['irregular', 'ofi-hosts',  'hosts',              [irregular_test]],
  ['shmem',     'card',       ['ranks', 'shmem'],   ['SHMEM_SYMMETRIC_SIZE=8M', shmem_test, '--gtest_filter=-Batches.*']],
  ['killed',    'ofi-hosts',  'faults',             mortal + ['--gtest_filter=*Killed*']],
  ['cut',       'ofi-hosts',  'large',              mortal + ['--gtest_filter=*Stopped*:*CutOff*']],
  ['early',     'ofi-native', 'large',              early],
]
  if row[1] in paths
    runs += [['wide-@0@-@1@'.format(row[0], row[1]), paths[row[1]], row[2],
      ['FARSIDE_SMALL_TEAM=1'] + row[3]]]
  endif
endforeach

foreach name, row : {
  # name          hosts ranks  filter                         suite
  'reset-always': ['2', '2',   'Reset.OfEveryNewConnection*', 'faults'],
  'deaths-flush': ['2', '8',   'ManyDeaths.FailAFlush*',      'large'],
  'target-no-fd': ['8', '8',   'NoDescriptor.*/Target',       'large'],
  'contact':      ['8', '8',   'FirstContact.*',              'large'],
}
  if 'net' in network_backends
    runs += [['wide-' + name, {'args': ['-n', row[1], '--hosts', row[0]] + network_backends['net']},
      row[3], ['FARSIDE_SMALL_TEAM=1', network_test, '--mortal', '--gtest_filter=' + row[2]]]]
  endif
endforeach
