test('refusals', executable('refusal_test', 'refusal_test.cpp', 'rig.cpp',
    dependencies: [internals_dep, gtest_main_dep]),
  suite: 'unit')

# scripts/fuzz builds this. It has its own instrumented copy of all that a message can reach.
if cxx.get_id() == 'clang'
  fuzz_flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
  fuzzed_sources = []
  foreach folder, names : {
    'core/os': ['proc', 'process_id'],
    'memory': ['announcements', 'file_handle', 'file_server', 'headroom', 'shared_memory'],
    'data': ['atomicity', 'cursor', 'kernels', 'layout', 'run'],
    'transport/server': ['decoder', 'server'],
    'transport/stream': ['lane', 'natives', 'outbox', 'results', 'stream'],
  }
    foreach name : names
      fuzzed_sources += files('../../src' / folder / name + '.cpp')
    endforeach
  endforeach
  executable('batch_fuzzer', 'batch_fuzzer.cpp', 'rig.cpp', fuzzed_sources,
    include_directories: [public_include, private_include],
    cpp_args: fuzz_flags,
    link_args: fuzz_flags,
    build_by_default: false)
endif
