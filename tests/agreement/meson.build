# Collective calls end alike on all ranks, whatever fails on one.
thread_ranks_test = executable('thread_ranks_test', 'goodbye_test.cpp', 'thread_ranks_test.cpp',
  include_directories: tests_include,
  dependencies: [internals_dep, gtest_main_dep], override_options: quick_to_compile)
test('thread-ranks', thread_ranks_test, args: '--gtest_filter=ThreadRanks.*',
  suite: 'unit', timeout: 120)
foreach name : ['rxm', 'ucx']
  if name in channel_variants
    test('goodbye-' + name, thread_ranks_test, args: '--gtest_filter=Goodbye.*',
      env: loopback + channel_variants[name][1], depends: network_modules,
      suite: 'unit', timeout: 120)
  endif
endforeach

agreement_test = executable('agreement_test', 'early_return_test.cpp', 'sharing_test.cpp',
  kwargs: rank_program)
test('early-main', find_program('early_main.sh'), suite: 'ranks', kwargs: rank_run,
  args: [launch.full_path(), executable('early_main', 'early_main.cpp', dependencies: farside_dep)])
# It replaces operator new, as the cost test does.
if has_cost_test
  shortage_test = executable('shortage_test', 'shortage_test.cpp', replaced_new,
    kwargs: rank_program)
endif

foreach name : main_paths
  path = paths[name]
  # Each early return takes two seconds to find, so the daily run has only some between nodes.
  early = [agreement_test, '--gtest_filter=EarlyReturn.*:Parting.*']
  runs += [['early-' + name, path, name == 'shm' ? 'ranks' : 'large', early]]
  if name == 'ofi-nodes'
    runs += [['parting-' + name, path, 'ranks',
      [agreement_test, '--gtest_filter=Parting.*Never*:*/signal:*/barrier']]]
  endif
  if name.endswith('-native')
    runs += [['unshared-' + name.split('-')[0], path, 'ranks',
      ['FARSIDE_SHM=1', agreement_test, '--gtest_filter=*FallsBack*']]]
    runs += [['unshared-' + name, path, 'ranks', [agreement_test, '--gtest_filter=*WithoutShm']]]
  endif
  if has_cost_test
    runs += [
      ['shortages-' + name, path, name in ['shm', 'ofi-nodes'] ? 'ranks' : 'large',
        [shortage_test, '--gtest_filter=Shortages.*']],
      ['restarts-' + name, path, name == 'shm' ? 'ranks' : 'large',
        [shortage_test, '--gtest_filter=Restarts.*']],
    ]
  endif
endforeach
