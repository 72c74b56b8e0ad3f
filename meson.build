project('farside', 'c', 'cpp',
  version: '1.1.0',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'c_std=gnu11', 'buildtype=release', 'warning_level=3',
                    'unity_size=1000', 'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
cxx = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wconversion', '-Wsign-conversion', '-Wnon-virtual-dtor',
  '-Wold-style-cast', '-Woverloaded-virtual', language: 'cpp')
# GCC 13 and 14 suspect every call that takes a temporary and returns a reference.
add_project_arguments(cxx.get_supported_arguments('-Wno-dangling-reference'), language: 'cpp')
if meson.is_unity()
  # GCC takes every included file for a header, in which an unnamed namespace would be a mistake.
  add_project_arguments(cxx.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
endif

is_for_debugging = get_option('buildtype') == 'debug' or get_option('b_sanitize') != 'none'
if get_option('invariants').disable_auto_if(not is_for_debugging).allowed()
  add_project_arguments('-DFARSIDE_CHECK_INVARIANTS', language: 'cpp')
endif

subdir('packaging/mpi')
hwloc_dep = dependency('hwloc', include_type: 'system')
threads_dep = dependency('threads')
dl_dep = dependency('dl')
ofi_dep = dependency('libfabric', required: get_option('ofi'), include_type: 'system')
ucx_dep = dependency('ucx', required: get_option('ucx'), include_type: 'system')
gtest_dep = dependency('gtest', include_type: 'system',
  required: get_option('tests').disable_auto_if(meson.is_subproject()))

public_include = include_directories('include')

# What is installed finds the rest by relative paths, so that the prefix can be moved.
prefix = get_option('prefix')
relative_path = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']
libdir_from_bindir = run_command(relative_path, prefix / get_option('bindir'),
  prefix / get_option('libdir'), check: true).stdout().strip()
program_rpath = '$ORIGIN' / libdir_from_bindir

export_map = files('packaging/exports.map')
export_args = '-Wl,--version-script=' + meson.current_source_dir() / 'packaging/exports.map'

subdir('src')
subdir('packaging')
alias_target('library', farside_lib, network_modules)
if get_option('benchmarks')
  subdir('benchmarks')
endif
examples = {}
if get_option('examples')
  subdir('examples')
endif
if gtest_dep.found()
  subdir('tests')
endif

summary({
  'MPI': f'@mpi_kind@ @mpi_version@',
  'OFI back end': ofi_dep.found(),
  'UCX back end': ucx_dep.found(),
  'Tests': gtest_dep.found(),
}, bool_yn: true)
