api_test = executable('api_test', sync_tests, 'allocation_test.cpp', 'atomics_test.cpp',
  'dynamic_test.cpp', 'limits_test.cpp', 'model.cpp', 'path_test.cpp', 'property_test.cpp',
  'request_test.cpp', 'threads_test.cpp', 'transfer_test.cpp',
  kwargs: rank_program)
cost_test = executable('cost_test', 'cost_test.cpp', kwargs: rank_program)

foreach name, path : paths
  runs += [['api-' + name, path, path['suite'], [api_test, '--gtest_filter=-Limits.*:Large.*']]]
endforeach

threaded = '--gtest_filter=Thread*:Contexts.*:Pending.*:Requests.*:PassiveTargets.*:Revok*'
foreach name : main_paths
  path = paths[name]
  six_ranks = ['-n', '6'] + (name.endswith('-native') ? ['TEST_NODES=6'] : [])
  runs += [
    ['threads-' + name, path, 'threads', [api_test, threaded]],
    ['limits-' + name, path, 'ranks', [api_test, '--gtest_filter=Limits.*']],
    ['cost-' + name, path, 'ranks', [cost_test]],
    ['random-' + name, path, 'ranks',
      six_ranks + ['TEST_SEED=1000', api_test, '--gtest_filter=RandomPrograms.*']],
    ['large-' + name, path, 'large', [api_test, '--gtest_filter=Large.*']],
  ]
endforeach
runs += [['posts-72-shm', paths['shm'], 'large', ['-n', '72', api_test, '--gtest_filter=*PostToAll']]]

test('misuse', find_program('misuse.sh'), suite: 'unit',
  args: [meson.project_source_root() / 'include', files('misuse.cpp'), cxx.cmd_array()])
