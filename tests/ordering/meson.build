# Optimised in every build, since it fills and checks megabytes word by word.
ordering_test = executable('ordering_test', 'draw.cpp', 'model.cpp', 'ordering_test.cpp',
  'print.cpp', kwargs: rank_program + {'override_options': ['optimization=1']})

# The paths that get a dozen programs. The others differ little from one of these, and get three.
searched = ['shm', 'net', 'strict', 'strict-virtual', 'ucx-native', 'ofi-nodes', 'card']

foreach name, path : paths
  suites = [path['suite']] + (name in ['shm', 'ofi-native', 'ucx-nodes'] ? ['address'] : [])
  suites += name == 'ucx-nodes' ? ['threads'] : []
  # Where the size chooses the path, a low threshold sends about half of the transfers each way.
  settings = ['FARSIDE_NATIVE_THRESHOLD=4k'] + (name in searched ? [] : ['TEST_USUAL_PROGRAMS=3'])
  runs += [['ordering-' + name, path, suites, settings + [ordering_test]]]
endforeach
