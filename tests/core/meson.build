core_test = executable('core-test', 'column_test.cpp', 'kernels_test.cpp', 'layout_test.cpp',
  'settings_test.cpp',
  dependencies: [internals_dep, gtest_main_dep],
  override_options: ['optimization=1'])
test('core', core_test, suite: 'unit', timeout: 120)
