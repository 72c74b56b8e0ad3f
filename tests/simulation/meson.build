# Many ranks in one process. See docs/scale.md.
# The simulator has an operator new and threads of its own, as a sanitizer has.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

simulator_dep = declare_dependency(
  link_whole: static_library('simulator',
    'census.cpp', 'cluster.cpp', 'fabric.cpp', 'heap.cpp', 'hot_spot.cpp', 'kernel.cpp',
    'lookout.cpp', 'scenes.cpp', 'scheduler.cpp', 'story.cpp', 'trial.cpp',
    dependencies: internals_dep, override_options: quick_to_compile),
  dependencies: internals_dep)
simulate = executable('simulate', 'main.cpp', dependencies: simulator_dep,
  override_options: quick_to_compile)
simulation_test = executable('simulation_test', 'profile_test.cpp', 'report_test.cpp',
  'revocation_test.cpp', 'scale_test.cpp', 'trial_test.cpp', include_directories: tests_include,
  dependencies: [simulator_dep, gtest_main_dep], override_options: quick_to_compile)

foreach name, filter : {
  'seeds-0': 'Seeds.*/0',
  'seeds-1': 'Seeds.*/1',
  'hot-spots': 'HotSpots.*:Floods.*',
  'reports': 'LostData.*:Stalls.*:Symmetric*',
  'revocations': 'Revo*',
  'counts': '-Seeds.*:HotSpots.*:Floods.*:LostData.*:Stalls.*:Symmetric*:Revo*',
}
  test('simulated-' + name, simulation_test, args: '--gtest_filter=' + filter,
    suite: 'simulation', timeout: 600)
endforeach

if ofi_dep.found()
  real_counts = executable('real_counts', 'real_counts.cpp', dependencies: [farside_dep, mpi_dep],
    override_options: quick_to_compile)
  foreach job : [['4', '1'], ['8', '2'], ['16', '1'], ['24', '4'], ['32', '1'], ['64', '1'], ['64', '8']]
    test('real-counts-@0@x@1@'.format(job[0], job[1]), find_program('compare.sh'),
      args: [launch.full_path(), real_counts, simulate, job], kwargs: rank_run,
      suite: job[0] in ['4', '24'] ? 'ranks' : 'large')
  endforeach
endif
