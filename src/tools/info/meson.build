tune_advice = files('advice.cpp', 'patterns.cpp')

farside_info = executable('farside-info',
  'check.cpp', 'main.cpp', 'report.cpp', 'tune.cpp', 'workbench.cpp', tune_advice,
  include_directories: private_include,
  dependencies: [farside_dep, threads_dep],
  install: true,
  install_rpath: program_rpath)
