dead_rank_test = executable('dead_rank_test', 'dead_rank_test.cpp', kwargs: rank_program)
soak_test = executable('soak_test', 'soak_test.cpp', kwargs: rank_program)
mortal = [dead_rank_test, '--mortal']

foreach name, path : paths
  if name.endswith('-hosts')
    runs += [['cut-' + name, path, 'faults', mortal + ['--gtest_filter=*Stopped*:*CutOff*']]]
    runs += [['mended-' + name, path, 'faults', mortal + ['--gtest_filter=*WithoutTimeout*']]]
  endif
  if name in main_paths or name in ['net', 'sockets', 'card', 'card-nodes'] or name.endswith('-hosts')
    stopped_too = name == 'shm' or name.endswith('-native') ? ':*Stopped*' : ''
    suites = name.endswith('-nodes') ? ['faults', 'address'] : 'faults'
    runs += [['killed-' + name, path, suites, mortal + ['--gtest_filter=*Killed*' + stopped_too]]]
  endif
  if name in ['shm', 'ofi-native', 'ucx-nodes', 'card']
    runs += [['arbiter-' + name, path, 'faults', mortal + ['--gtest_filter=Arbiter.*']]]
  endif
  if name == 'card'
    runs += [['reader-card', path, 'faults', mortal + ['--gtest_filter=CardLock.*']]]
  elif name in ['shm', 'ofi-nodes', 'ucx-nodes']
    runs += [['soak-' + name, path, 'threads', [soak_test]]]
    test('leftovers-' + name, find_program('leftovers.sh'), suite: 'faults', kwargs: rank_run,
      args: [launch.full_path(), path['args'], mortal, '--gtest_filter=*IsEveryRank'])
  endif
endforeach

network_test = executable('network_test',
  'descriptors_test.cpp', 'interfaces_test.cpp', 'network_test.cpp', kwargs: rank_program)
network_backends = {}
foreach name, path : {'rxm': 'ofi-native', 'net': 'net', 'ucx': 'ucx-native'}
  if path in paths
    settings = []
    foreach argument : paths[path]['args']
      if argument.startswith('TEST_NETWORK') or argument.startswith('FARSIDE_TRANSPORT') or argument.startswith('FARSIDE_OFI')
        settings += argument
      endif
    endforeach
    network_backends += {name: settings}
  endif
endforeach

# Most of these must outlast a timeout. So each runs on the back ends that it names, and on the
# others only in the suite `large`.
foreach name, row : {
  # name              hosts ranks  filter                            back ends
  'reset-put':        [2,  2,  'Reset.ThatSwallowsAPut*',            ['net']],
  'reset-signal':     [2,  2,  'Reset.ThatSwallowsASignal*',         []],
  'reset-context':    [2,  2,  'Reset.ThatSwallowsAContexts*',       ['net']],
  'reset-reply':      [2,  2,  'Reset.ThatSwallowsAReply*',          ['ucx']],
  'reset-always':     [2,  2,  'Reset.OfEveryNewConnection*',        []],
  'reset-watchdog':   [2,  2,  'TwoHosts.*',                         []],
  'firewall-drop':    [2,  2,  'Firewall.*/drop',                    ['ucx']],
  'firewall-reject':  [2,  2,  'Firewall.*/reject',                  ['net']],
  'outage':           [2,  2,  'Outage.ThatEndsJustInTime*',         []],
  'outage-shutdown':  [2,  2,  'Outage.AtShutdown*',                 ['net']],
  'outage-contact':   [8,  8,  'FirstContact.*',                     ['ucx']],
  'deaths-flush':     [2,  8,  'ManyDeaths.FailAFlush*',             ['ucx']],
  'deaths-in-turn':   [5,  5,  'ManyDeaths.FailWaitsInTurn*',        ['net']],
  'silent-senders':   [19, 19, 'SilentPeers.InTheMiddle*',           ['net']],
  'silent-targets':   [8,  8,  'SilentPeers.WithTransfers*',         ['rxm']],
  'target-no-fd':     [8,  8,  'NoDescriptor.*/Target',              ['net']],
  'origin-no-fd':     [8,  8,  'NoDescriptor.*/Origin',              []],
  'interfaces':       [2,  2,  'Interfaces.AreChosen*',              ['net', 'ucx']],
  'no-interface':     [2,  2,  'Interfaces.That*',                   ['net']],
}
  foreach backend, settings : network_backends
    place = ['-n', row[1].to_string(), '--hosts', row[0].to_string()]
    runs += [[name + '-' + backend, {'args': place + settings},
              backend in row[3] ? 'faults' : 'large',
              [network_test, '--mortal', '--gtest_filter=' + row[2]]]]
  endforeach
endforeach
