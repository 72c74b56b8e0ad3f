c_test = executable('c-test',
  'irregular_test.cpp', 'local_test.cpp', 'operation_test.cpp', 'request_test.cpp', 'runtime_test.cpp',
  'symmetric_test.cpp', 'window_test.cpp', replaced_new,
  dependencies: [runtime_dep, dl_dep],
  override_options: quick_to_compile)
foreach name, path : paths
  # Probing loads both network libraries, and is the same on every path.
  filter = name == 'shm' ? [] : ['--gtest_filter=-*.Probes*']
  test('c-' + name, launch, args: path['args'] + [c_test] + filter,
    depends: network_modules, suite: path['suite'], is_parallel: false, timeout: 300)
endforeach

test('c-abandon', launch,
  args: ['-n', '2', executable('c-abandon', 'abandon.c', dependencies: farside_dep)],
  suite: 'faults', is_parallel: false, timeout: 60)
