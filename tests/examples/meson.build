# Each example checks its own result.
foreach name, example : examples
  foreach path, ranks : {'shm': [1, 3], 'ofi-nodes': [4], 'ucx-nodes': [5]}
    foreach count : path in paths ? ranks : []
      test('example-@0@-@1@-@2@'.format(name, path, count), launch,
        args: paths[path]['args'] + ['-n', count.to_string(), example],
        depends: network_modules, suite: 'examples', is_parallel: false, timeout: 120)
    endforeach
  endforeach
endforeach
