# Pages, registration caches, fork and containers. scripts/test-verbs runs some of these too.
memory_test = executable('memory_test', 'native_test.cpp', kwargs: rank_program)
memory_mpi_test = executable('memory_mpi_test', 'drop_in_test.cpp', dependencies: ranks_dep,
  override_options: quick_to_compile)
memory_run = rank_run + {'depends': route_libraries + network_modules, 'timeout': 300}
carried_by = find_program('../mpi/carried.sh')

runs += [['fork-shm', paths['shm'], ['ranks', 'address'], [memory_test, '--gtest_filter=Fork.*']]]
runs += [['huge-pages', paths['shm'], 'ranks', [memory_test, '--gtest_filter=HugePages.*']]]
foreach name : ['strict', 'ucx-native']
  if name in paths
    runs += [['pages-' + name, paths[name], 'ranks', [memory_test, '--gtest_filter=Pages.*:Fork.*']]]
  endif
endforeach
if 'strict' in paths
  test('pages-mpi-strict', carried_by, suite: 'mpi', kwargs: memory_run,
    args: ['4', 'network_native_ops', launch.full_path(), paths['strict']['args'], farside_run,
           '--route', 'pmpi', memory_mpi_test, '--gtest_filter=Reuse.Put*'])
endif
test('alloc-mem-shm', carried_by, suite: 'mpi', kwargs: memory_run,
  args: ['4', 'direct_ops,windows', launch.full_path(), paths['shm']['args'], farside_run,
         '--route', 'pmpi', memory_mpi_test, '--gtest_filter=AllocMem.*'])

# A sanitizer hooks the memory calls itself.
ucm_dep = cxx.find_library('ucm', required: false, dirs: ucx_dep.found() ? ucx_dep.get_variable('libdir') : [])
if ucx_dep.found() and ucm_dep.found() and get_option('b_sanitize') == 'none'
  hooks_test = executable('hooks_test', 'hooks_test.cpp', include_directories: private_include,
    dependencies: [runtime_dep, ucx_dep, ucm_dep, dl_dep], override_options: quick_to_compile)
  runs += [['freed-pages', paths['shm'], 'ranks', ['-n', '1', hooks_test, '--gtest_filter=FreedPages.*']]]
endif

# Open MPI's own shared memory crashes between ranks that have the same pid, so it gets TCP.
contained = find_program('contained.sh')
in_container = paths['shm']['args'] + ['OMPI_MCA_btl=self,tcp', 'unshare', '-U', '--map-current-user']
foreach name, flags : {'user': [], 'pid': ['-p', '-f', '--mount-proc'], 'foreign-proc': ['-p', '-f']}
  # That of MPICH, and of the UCX below it, needs the /proc of its peers.
  ranks = [launch.full_path(), 'MPIR_CVAR_NOLOCAL=1', 'UCX_TLS=self,tcp', in_container, flags]
  test('containers-' + name, contained, suite: 'ranks', kwargs: memory_run,
    args: [ranks, memory_test, '--gtest_filter=Containers.*'])
  foreach route : name == 'foreign-proc' ? [] : routes
    test(f'containers-@name@-@route@', contained, suite: 'mpi', kwargs: memory_run,
      args: [carried_by.full_path(), '4', 'direct_ops,shm_batched_ops', ranks, farside_run,
             '--route', route, memory_mpi_test, '--gtest_filter=Reuse.PutFromMmap:OwnMemory.*'])
  endforeach
endforeach
