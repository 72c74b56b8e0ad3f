# Suites: unit, simulation, ranks, hosts, faults, threads, address, mpi, shmem, examples, insight,
# checked and large. See docs/testing.md.
add_test_setup('default', exclude_suites: ['large', 'checked'],
  is_default: not meson.is_subproject())

tests_include = include_directories('.')
gtest_main_dep = dependency('gtest_main', include_type: 'system')

subdir('strict')
subdir('card')
subdir('support')
subdir('core')
subdir('transport')
subdir('fuzz')
subdir('models')
subdir('host')
subdir('docs')
if get_option('benchmarks')
  subdir('benchmarks')
endif
subdir('heap')
subdir('c')
subdir('examples')
subdir('tools')
subdir('package')

# The native API. Each folder adds rows to `runs`: name, path, suite, and what to launch.
rank_program = {
  'dependencies': runtime_dep,
  'include_directories': private_include,
  'override_options': quick_to_compile,
}
rank_run = {'is_parallel': false, 'timeout': 900, 'depends': network_modules}
runs = []
subdir('sync')
subdir('window')
subdir('irregular')
subdir('runtime')
subdir('faults')
subdir('memory')
subdir('agreement')
subdir('ordering')
subdir('offload')
subdir('simulation')
subdir('shmem')
subdir('wide')
subdir('release')
foreach run : runs
  test(run[0], launch, args: run[1]['args'] + run[3], suite: run[2], kwargs: rank_run)
endforeach
subdir('mpi')
subdir('insight')
