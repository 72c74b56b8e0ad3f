runtime_test = executable('runtime_test', 'startup_test.cpp', 'teardown_test.cpp',
  kwargs: rank_program)

foreach name : main_paths
  others = (name == 'shm' ? '' : 'OneHost.*:') + (name.endswith('-nodes') ? '' : 'TwoNodes.*')
  suites = name.endswith('-native') ? 'ranks' : ['ranks', 'address']
  runs += [['runtime-' + name, paths[name], suites, [runtime_test, '--gtest_filter=-' + others]]]
endforeach
foreach name : ['net', 'sockets', 'strict', 'ofi-hosts', 'ucx-hosts']
  if name in paths
    runs += [['teardown-' + name, paths[name], paths[name]['suite'],
      [runtime_test, '--gtest_filter=Teardown.*']]]
  endif
endforeach

valgrind = find_program('valgrind', required: false)
if valgrind.found() and cxx.has_header('valgrind/memcheck.h') and get_option('b_sanitize') == 'none'
  valgrind_test = executable('valgrind_test', 'valgrind_test.cpp', kwargs: rank_program)
  foreach name : ['shm', 'ofi-native', 'ucx-native']
    if name in paths
      runs += [['valgrind-' + name, paths[name], 'faults',
        ['-n', '2', valgrind.full_path(), '--quiet', '--fair-sched=yes',
         '--suppressions=' + meson.project_source_root() / 'tests/support/valgrind.supp',
         valgrind_test]]]
    endif
  endforeach
endif
