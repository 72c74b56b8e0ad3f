dead_rank_test = executable('dead_rank_test', 'dead_rank_test.cpp', kwargs: rank_program)
soak_test = executable('soak_test', 'soak_test.cpp', kwargs: rank_program)
mortal = [dead_rank_test, '--mortal']

foreach name, path : paths
  if name.endswith('-hosts')
    runs += [['cut-' + name, path, 'faults', mortal + ['--gtest_filter=*Stopped*:*CutOff*']]]
    runs += [['mended-' + name, path, 'faults', mortal + ['--gtest_filter=*WithoutTimeout*']]]
  endif
  if name in main_paths or name in ['net', 'sockets'] or name.endswith('-hosts')
    stopped_too = name == 'shm' or name.endswith('-native') ? ':*Stopped*' : ''
    suites = name.endswith('-nodes') ? ['faults', 'address'] : 'faults'
    runs += [['killed-' + name, path, suites, mortal + ['--gtest_filter=*Killed*' + stopped_too]]]
  endif
  if name == 'shm' or name.endswith('-nodes')
    runs += [['soak-' + name, path, 'threads', [soak_test]]]
    test('leftovers-' + name, find_program('leftovers.sh'), suite: 'faults', kwargs: rank_run,
      args: [launch.full_path(), path['args'], mortal, '--gtest_filter=*IsEveryRank'])
  endif
endforeach
