networks = (ofi_dep.found() ? ['ofi'] : []) + (ucx_dep.found() ? ['ucx'] : [])

test('farside-info', find_program('info_test.sh'), args: [launch.full_path(), farside_info, networks],
  depends: network_modules, suite: 'ranks', is_parallel: false, timeout: 120)
test('check-includes', find_program('includes_test.sh'), suite: 'unit')

test('tune-advice',
  executable('advice_test', 'advice_test.cpp', tune_advice,
    include_directories: [public_include, private_include],
    dependencies: [gtest_main_dep, farside_dep]),
  suite: 'unit')

tool_run = {'depends': network_modules, 'suite': 'ranks', 'is_parallel': false, 'timeout': 300}
foreach name, level : {
  'card-nodes': 'atomics', 'card-transfers': 'transfers', 'ofi-nodes': 'none', 'ucx-nodes': 'none',
}
  if name in paths
    test('fabric-' + name, find_program('fabric_test.sh'), kwargs: tool_run,
      args: [level, farside_info, launch.full_path(), paths[name]['args']])
  endif
endforeach
if 'card-nodes' in paths
  test('tune-faults', find_program('tune_faults_test.sh'), kwargs: tool_run,
    args: [farside_info, launch.full_path(), paths['card-nodes']['args']])
endif
