# What works within one host and needs no MPI: shared memory, topology, the inbox, the watchdog.
host_test = executable('host-test',
  'arena_test.cpp', 'container_test.cpp', 'fork_test.cpp', 'globals_test.cpp', 'inquiries_test.cpp',
  'shared_memory_test.cpp', 'shm_test.cpp', 'topology_test.cpp', 'watchdog_test.cpp',
  cpp_args: '-DTOPOLOGIES="@0@/"'.format(meson.current_source_dir()),
  # The code that moves this program's variables is linked into it, and must find all symbols bound.
  link_args: '-Wl,-z,now',
  include_directories: tests_include,
  dependencies: [internals_dep, gtest_main_dep],
  override_options: ['optimization=0'])

test('host', host_test, args: '--gtest_filter=-Watchdog*', suite: 'unit', timeout: 120)
test('watchdog', host_test, args: '--gtest_filter=Watchdog.*', suite: ['unit', 'threads'],
  timeout: 120)
test('watchdog-hosts', host_test, args: '--gtest_filter=WatchdogHosts.*', suite: 'hosts',
  timeout: 120)

# A sanitizer has an operator new of its own.
if get_option('b_sanitize') == 'none'
  test('host-shortage', executable('host-shortage-test', 'shortage_test.cpp', replaced_new,
      include_directories: tests_include,
      dependencies: [internals_dep, gtest_main_dep],
      override_options: ['optimization=0']),
    suite: 'unit', timeout: 120)
endif
