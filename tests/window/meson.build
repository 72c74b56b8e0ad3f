api_test = executable('api_test', sync_tests, 'allocation_test.cpp', 'atomics_test.cpp',
  'dynamic_test.cpp', 'limits_test.cpp', 'model.cpp', 'path_test.cpp', 'property_test.cpp',
  'request_test.cpp', 'threads_test.cpp', 'transfer_test.cpp',
  kwargs: rank_program)
# A sanitizer has an operator new of its own, and makes system calls.
has_cost_test = get_option('b_sanitize') == 'none'
if has_cost_test
  cost_test = executable('cost_test', 'cost_test.cpp', replaced_new, kwargs: rank_program)
endif

everyday = '-Limits.*:Large.*'
# Addressing matters only to native operations.
native = 'Transfers.*:Paths.*:Dynamic.*:Registration.*:NicAtomics.*:Threads.See*:RandomPrograms.*'
# These count the batches of a fabric with no card, so no timer may send one. tests/offload/ counts a
# card's.
counting = 'Batching.*:*.CostsMessages*'
threaded = 'Thread*:Contexts.*:Pending.*:Requests.*:PassiveTargets.*:Revoking.*:AllAtOnce.*'

foreach name, path : paths
  # Few enough contexts that some tests have to share them.
  api = ['FARSIDE_CONTEXTS=3', api_test]
  suites = [path['suite']] + (name in ['shm', 'ofi-native', 'ucx-nodes'] ? ['address'] : [])
  filter = name.endswith('-virtual') ? native : everyday
  filter += 'FARSIDE_SHM=0' in path['args'] and filter == everyday ? ':Neighbours.*' : ''
  filter += ':' + counting
  # These need a thread: to be idle, and to recall a region from a rank that is still writing to it.
  filter += name.endswith('-unserved') ? ':ProgressThread.*:Dynamic.TouchesNoRegion*' : ''
  runs += [['api-' + name, path, suites, api + ['--gtest_filter=' + filter]]]
  if not name.startswith('card') and not name.endswith('-virtual')
    runs += [['counting-' + name, path, suites,
      ['FARSIDE_BATCH_DELAY=0'] + api + ['--gtest_filter=' + counting]]]
  endif
  if name in ['ofi-native', 'ucx-native', 'ucx-nodes'] # the atomics of the real libraries
    runs += [['nic-atomics-' + name, path, suites, ['FARSIDE_OFFLOAD=atomics', api_test,
              '--gtest_filter=NicAtomics.*:Locking.*:Locks.Keep*/allocated']]]
  endif
  if name in ['shm', 'ofi-native', 'ucx-nodes', 'card-nodes']
    runs += [['threads-' + name, path, 'threads', api + ['--gtest_filter=@0@-@1@'.format(threaded, counting)]]]
  endif
  if name not in main_paths
    continue
  endif

  is_split = name.endswith('-nodes')
  is_native = name.endswith('-native')
  # Every window costs several rounds of messages, so the daily run takes two ranks for those.
  limits = (is_native ? ['-n', '2'] : []) + [api_test, '--gtest_filter=Limits.*']
  six_ranks = ['-n', '6', 'TEST_SEED=1000'] + (is_native ? ['TEST_NODES=6'] : [])
  runs += [
    ['limits-' + name, path, is_split ? 'large' : 'ranks', limits],
    ['random-' + name, path, is_native ? 'large' : 'ranks',
      six_ranks + [api_test, '--gtest_filter=RandomPrograms.*']],
    ['large-' + name, path, 'large', [api_test, '--gtest_filter=Large.*']],
  ]
  runs += has_cost_test and not is_split ? [['cost-' + name, path, 'ranks', [cost_test]]] : []
endforeach
runs += [['posts-72-shm', paths['shm'], 'large', ['-n', '72', api_test, '--gtest_filter=*PostToAll']]]

test('window-parts',
  executable('parts_test', 'parts_test.cpp', 'plan_test.cpp',
    include_directories: tests_include,
    dependencies: [internals_dep, gtest_main_dep],
    override_options: quick_to_compile),
  suite: 'unit')

test('misuse', find_program('misuse.sh'), suite: 'unit',
  args: [meson.project_source_root() / 'include', files('misuse.cpp'), cxx.cmd_array()])
