project('farside', 'c', 'cpp',
  version: '1.0.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'c_std=gnu11', 'buildtype=release', 'warning_level=3'])

cc = meson.get_compiler('c')
cxx = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wconversion', '-Wsign-conversion', '-Wnon-virtual-dtor',
  '-Wold-style-cast', '-Woverloaded-virtual', language: 'cpp')

subdir('packaging/mpi')
hwloc_dep = dependency('hwloc', include_type: 'system')
threads_dep = dependency('threads')
dl_dep = dependency('dl')
ofi_dep = dependency('libfabric', required: get_option('ofi'), include_type: 'system')
ucx_dep = dependency('ucx', required: get_option('ucx'), include_type: 'system')
gtest_dep = dependency('gtest', required: get_option('tests'), include_type: 'system')

public_include = include_directories('include')

subdir('src')
if gtest_dep.found()
  subdir('tests')
endif
