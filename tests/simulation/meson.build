# Many ranks in one process. See docs/scale.md.
simulator_dep = declare_dependency(
  link_whole: static_library('simulator',
    'census.cpp', 'cluster.cpp', 'fabric.cpp', 'heap.cpp', 'hot_spot.cpp', 'kernel.cpp',
    'lookout.cpp', 'scenes.cpp', 'scheduler.cpp', 'story.cpp', 'trial.cpp',
    dependencies: internals_dep, override_options: quick_to_compile),
  dependencies: internals_dep)
simulate = executable('simulate', 'main.cpp', dependencies: simulator_dep,
  override_options: quick_to_compile)
