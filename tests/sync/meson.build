# These are part of api_test: see ../window.
sync_tests = files('epoch_test.cpp', 'lock_all_test.cpp', 'lock_test.cpp', 'order_test.cpp',
  'progress_test.cpp', 'revoke_test.cpp', 'team_test.cpp', 'word_test.cpp')

# The race that it looks for is a few instructions wide, so it is built as the library is.
runs += [['visibility-shm', paths['shm'], 'ranks',
  ['-n', '2', executable('visibility_test', 'visibility_test.cpp', dependencies: runtime_dep)]]]

# Under a sanitizer an epoch takes so long that no message is worth saving.
if get_option('b_sanitize') == 'none'
  pipeline_test = executable('pipeline_test', 'pipeline_test.cpp', kwargs: rank_program)
  foreach name : ['ofi-batched', 'ucx-batched']
    two = ['-n', '2', 'TEST_NODES=2']
    runs += name not in paths ? [] : [
      ['pipeline-' + name, paths[name], 'ranks', two + [pipeline_test, '--gtest_filter=Pipelines.*']],
      ['pipeline-unserved-' + name, paths[name], 'ranks',
        two + ['FARSIDE_PROGRESS_THREAD=0', pipeline_test, '--gtest_filter=Unserved*']],
    ]
  endforeach
endif
