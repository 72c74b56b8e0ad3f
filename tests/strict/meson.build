# A libfabric provider that enforces hardware's rules. See docs/ofi.md.
# Underneath, ofi_rxm must not use its rendezvous, which leaks a region when it is cut short.
strict_env = ['FI_PROVIDER_PATH=' + meson.current_build_dir(), 'FI_OFI_RXM_EAGER_LIMIT=40000']
if not ofi_dep.found()
  subdir_done()
endif

network_modules += shared_module('strict-fi', 'endpoint.cpp', 'provider.cpp', 'queue.cpp', 'region.cpp',
  dependencies: ofi_dep,
  gnu_symbol_visibility: 'inlineshidden')

test('strict-provider', executable('strict_test', 'strict_test.cpp', dependencies: [gtest_main_dep, ofi_dep]),
  env: strict_env + ['FI_TCP_IFACE=lo', 'IPATH_NO_BACKTRACE=1', 'FI_OFI_RXM_MSG_RX_SIZE=128'],
  depends: network_modules, suite: 'unit', timeout: 120)
