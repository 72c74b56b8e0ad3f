networks = (ofi_dep.found() ? ['ofi'] : []) + (ucx_dep.found() ? ['ucx'] : [])

test('farside-info', find_program('info_test.sh'), args: [launch.full_path(), farside_info, networks],
  depends: network_modules, suite: 'ranks', is_parallel: false, timeout: 120)
test('check-includes', find_program('includes_test.sh'), suite: 'unit')
