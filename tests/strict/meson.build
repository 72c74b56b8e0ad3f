# A libfabric provider that enforces hardware's rules. See docs/ofi.md.
strict_env = ['FI_PROVIDER_PATH=' + meson.current_build_dir()]
if not ofi_dep.found()
  subdir_done()
endif

network_modules += shared_module('strict-fi',
  'cache.cpp', 'endpoint.cpp', 'provider.cpp', 'queue.cpp', 'region.cpp',
  dependencies: [ofi_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden')

test('strict-provider', executable('strict_test', 'strict_test.cpp', dependencies: [gtest_main_dep, ofi_dep]),
  env: strict_env + ['FI_TCP_IFACE=lo', 'IPATH_NO_BACKTRACE=1', 'FI_OFI_RXM_MSG_RX_SIZE=128'],
  depends: network_modules, suite: 'unit', timeout: 120)
