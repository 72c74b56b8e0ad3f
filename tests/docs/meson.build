test('manual', executable('manual-test', 'manual_test.cpp',
    cpp_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    dependencies: [internals_dep, gtest_main_dep],
    override_options: quick_to_compile),
  suite: 'unit')

test('manual-code', find_program('compile_blocks.py'),
  args: [meson.project_source_root(), cxx.cmd_array(), mpi_compile_args,
         '--and-c', cc.cmd_array(), mpi_compile_args,
         '-I' + fs.parent(shmem_generated[0].full_path())],
  depends: shmem_generated,
  suite: 'unit', timeout: 300)
