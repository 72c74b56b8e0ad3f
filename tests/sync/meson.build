# These are part of api_test: see ../window.
sync_tests = files('epoch_test.cpp', 'lock_test.cpp', 'progress_test.cpp', 'revoke_test.cpp',
  'team_test.cpp')
