# The strict provider as a card that works without its host's CPU. See docs/testing.md.
card_env = ['FI_PROVIDER_PATH=' + meson.current_build_dir()]
if not ofi_dep.found()
  subdir_done()
endif

card_program = executable('farside-card', 'card.cpp',
  include_directories: private_include,
  dependencies: ofi_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['b_sanitize=none'])

# A library rather than a module, to have the soname by which card_counts.hpp finds it.
network_modules += shared_library('card-fi', 'counter.cpp', 'driver.cpp', 'port.cpp',
  cpp_args: '-DCARD_PROGRAM="@0@"'.format(card_program.full_path()),
  include_directories: [tests_include, private_include],
  link_whole: strict_rules,
  link_depends: card_program,
  dependencies: [ofi_dep, threads_dep],
  gnu_symbol_visibility: 'inlineshidden')

card_test = executable('card_test', 'card_test.cpp',
  include_directories: tests_include,
  dependencies: [gtest_main_dep, ofi_dep, threads_dep, dl_dep])
provider_run = {'depends': network_modules, 'suite': 'unit', 'timeout': 120}
test('card-provider', card_test, env: card_env + provider_env, kwargs: provider_run)
test('card-rules', strict_test, env: card_env + provider_env + ['TEST_PROVIDER=card'],
  kwargs: provider_run)

# For scripts/count-card-put.
if cxx.has_header('valgrind/callgrind.h')
  executable('put_cost', 'put_cost.cpp', dependencies: [farside_dep, ofi_dep])
endif
