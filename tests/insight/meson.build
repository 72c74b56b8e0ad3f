scenes = {
  'native': executable('native-scenes', 'native.cpp', dependencies: farside_dep,
    override_options: quick_to_compile),
  'mpi': executable('mpi-scenes', 'mpi.c', include_directories: tests_include,
    dependencies: mpi_dep),
  'shmem': executable('shmem-scenes', 'shmem.c', include_directories: tests_include,
    dependencies: farside_shmem_dep),
}

test('profile',
  executable('profile_test', 'profile_test.cpp',
    cpp_args: '-DVERSION_1_FILE="@0@"'.format(meson.current_source_dir() / 'version-1.profile'),
    include_directories: tests_include,
    dependencies: [internals_dep, gtest_main_dep],
    override_options: quick_to_compile),
  suite: ['unit', 'insight'])

insight_run = {
  'depends': route_libraries + network_modules + [farside_run, farside_profile],
  'is_parallel': false,
  'timeout': 300,
}
tools_folder = fs.parent(farside_run.full_path())
# Each interface has a network, and between them they take both back ends.
networks = {'native': 'ofi', 'pmpi': 'ucx', 'osc': 'ofi', 'shmem': 'ucx'}
foreach api : ['native', 'shmem'] + routes
  cases = [['bugs', 'shm'], ['loads', 'shm'], ['mismatches', 'shm'], ['statistics', 'shm'],
           ['messages', 'shm'], ['profile', networks[api] + '-batched'],
           ['bugs', networks[api] + '-nodes']]
  suites = ['insight'] + (api == 'pmpi' ? ['mpi'] : [])
  foreach case : cases
    # The interfaces share the checker's traffic, and the two routes nearly all else.
    is_daily = (api == 'native' or not case[1].endswith('-nodes')) and (api != 'osc'
                or case[0] in ['bugs', 'messages'])
    if case[1] in paths
      test('insight-@0@-@1@-@2@'.format(case[0], api, case[1]), find_program('jobs.sh'),
        args: [case[0], api, tools_folder, scenes.get(api, scenes['mpi']), launch.full_path(),
               paths[case[1]]['args']],
        suite: is_daily ? suites : 'checked', kwargs: insight_run)
    endif
  endforeach
endforeach

pictures_test = find_program('pictures_test.py')
if 'ofi-batched' in paths
  test('pictures', pictures_test, suite: 'insight', kwargs: insight_run,
    args: [farside_profile, 'text', launch.full_path(), paths['ofi-batched']['args'], '-n', '3',
           scenes['native']])
endif
test('pictures-in-a-browser', pictures_test, args: [farside_profile, 'browser'], suite: 'large',
  kwargs: insight_run)

subdir('checked')
