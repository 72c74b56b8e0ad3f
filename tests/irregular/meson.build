irregular_test = executable('irregular_test', 'collective_test.cpp', 'function_test.cpp',
  'list_test.cpp', 'started_test.cpp', kwargs: rank_program)

# The other paths differ from one of these only in their native operations.
foreach name : ['shm', 'ofi-native', 'strict', 'card', 'card-unserved', 'ucx-nodes', 'ofi-hosts']
  if name not in paths
    continue
  endif
  path = paths[name]
  suites = [path['suite']] + (name == 'ucx-nodes' ? ['address', 'threads'] : [])
  # The first count the batches of a fabric with no card, and the second need a progress thread.
  filter = '--gtest_filter=-' + (name.startswith('card') ? 'Batching.*' : '')
  filter += name.endswith('-unserved') ? ':*WhileThe*' : ''
  runs += [['irregular-' + name, path, suites, [irregular_test, filter]]]
endforeach

runs += [['functions-unserved-shm', paths['shm'], 'ranks',
  ['FARSIDE_PROGRESS_THREAD=0', irregular_test, '--gtest_filter=Functions.*-*WhileThe*']]]

# Enough ranks for every algorithm, on nodes of unequal sizes whose ranks are not neighbours.
collectives = [irregular_test, '--gtest_filter=Collectives.*']
runs += [['collectives-7-shm', paths['shm'], 'ranks', ['-n', '7'] + collectives]]
if 'ofi-nodes' in paths
  runs += [['collectives-7-nodes', paths['ofi-nodes'], 'ranks',
    ['-n', '7', 'TEST_NODES=3', 'FARSIDE_PRETEND_NODES=0,1,2,0,1,0,0'] + collectives]]
endif
