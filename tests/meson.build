# Suites: unit, ranks, hosts, faults, threads, mpi, examples and large. See docs/testing.md.
add_test_setup('default', exclude_suites: ['large'], is_default: not meson.is_subproject())

tests_include = include_directories('.')
gtest_main_dep = dependency('gtest_main', include_type: 'system')

subdir('strict')
subdir('support')
subdir('core')
subdir('transport')
subdir('host')
subdir('docs')
if get_option('benchmarks')
  subdir('benchmarks')
endif
subdir('heap')
subdir('c')
subdir('examples')
