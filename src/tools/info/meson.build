farside_info = executable('farside-info', 'check.cpp', 'main.cpp', 'report.cpp',
  include_directories: private_include,
  dependencies: farside_dep,
  install: true,
  install_rpath: program_rpath)
