heap_test = executable('heap-test', 'global_ptr_test.cpp', 'heap_test.cpp', 'segment_test.cpp',
  dependencies: runtime_dep,
  override_options: quick_to_compile)
foreach name, path : paths
  test('heap-' + name, launch, args: path['args'] + [heap_test],
    depends: network_modules, suite: path['suite'], is_parallel: false, timeout: 300)
endforeach

test('heap-threads', launch, args: paths['shm']['args'] + [heap_test, '--gtest_filter=*Threads*'],
  suite: 'threads', is_parallel: false, timeout: 300)
