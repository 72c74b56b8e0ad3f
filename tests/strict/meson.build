# A libfabric provider that enforces hardware's rules. See docs/ofi.md.
strict_env = ['FI_PROVIDER_PATH=' + meson.current_build_dir()]
if not ofi_dep.found()
  subdir_done()
endif

strict_rules = static_library('strict-rules',
  'cache.cpp', 'endpoint.cpp', 'provider.cpp', 'queue.cpp', 'region.cpp',
  include_directories: [tests_include, private_include],
  dependencies: [ofi_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden',
  pic: true)

network_modules += shared_module('strict-fi', 'variant.cpp',
  include_directories: [tests_include, private_include],
  link_whole: strict_rules,
  dependencies: [ofi_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden')

strict_test = executable('strict_test', 'strict_test.cpp', dependencies: [gtest_main_dep, ofi_dep])
provider_env = ['FI_TCP_IFACE=lo', 'IPATH_NO_BACKTRACE=1', 'FI_OFI_RXM_MSG_RX_SIZE=128']
test('strict-provider', strict_test, env: strict_env + provider_env,
  depends: network_modules, suite: 'unit', timeout: 120)
