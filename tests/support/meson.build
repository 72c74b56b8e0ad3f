if not mpirun.found()
  error('The tests need the mpirun beside', mpicc.full_path() + '. Pass -Dtests=disabled to do without.')
endif

launch = find_program(configure_file(input: 'launch.in', output: 'launch', configuration: {
  'MPIRUN': mpirun.full_path(),
  'TEST_HOSTS': meson.project_source_root() / 'scripts/test-hosts',
}))

# Optimising test bodies any further doubles the time to build them.
quick_to_compile = get_option('optimization') in ['2', '3'] ? ['optimization=1'] : []

# For programs that run under mpirun: see ranks.hpp.
ranks_dep = declare_dependency(
  link_with: static_library('ranks', 'ranks.cpp',
    include_directories: tests_include,
    dependencies: [gtest_dep, mpi_dep]),
  include_directories: tests_include,
  dependencies: [gtest_dep, mpi_dep, threads_dep])

# The same with farside: see checks.hpp and fixture.hpp.
# Never as one unit, or every program would link the fixture and get its runtime.
runtime_dep = declare_dependency(
  link_with: static_library('checks', 'checks.cpp', 'fixture.cpp',
    include_directories: [tests_include, public_include],
    dependencies: [gtest_dep, mpi_dep],
    override_options: quick_to_compile + ['unity=off']),
  dependencies: [ranks_dep, farside_dep])

replaced_new = files('replaced_new.cpp')

# libfabric 1.18 gave the net provider the name tcp.
ofi_net = ofi_dep.found() and ofi_dep.version().version_compare('<1.18') ? 'net' : 'tcp'

# The paths that a test can be run over. `args` go to `launch`, before the program. TEST_NETWORK is
# how Runtime::network() has to start, and TEST_NODES what Team::node_count() has to be.
paths = {}
foreach name, row : {
  # name                 network             nodes  settings
  'shm':                ['none',             1, []],
  'ofi-native':         ['ofi:tcp;ofi_rxm',  4, ['SHM=0', 'TRANSFER=native']],
  'ofi-batched':        ['ofi:tcp;ofi_rxm',  4, ['SHM=0', 'TRANSFER=batched']],
  'ofi-virtual':        ['ofi:tcp;ofi_rxm',  4, ['SHM=0', 'TRANSFER=native', 'OFI_ADDRESSING=virtual_address']],
  'ofi-two-sided':      ['ofi:tcp;ofi_rxm',  4, ['SHM=0', 'OFI_MODE=two_sided']],
  'net':                ['ofi:' + ofi_net,   4, ['SHM=0', 'TRANSFER=native']],
  'net-virtual':        ['ofi:' + ofi_net,   4, ['SHM=0', 'TRANSFER=native', 'OFI_ADDRESSING=virtual_address']],
  'sockets':            ['ofi:sockets',      4, ['SHM=0', 'TRANSFER=native']],
  'sockets-virtual':    ['ofi:sockets',      4, ['SHM=0', 'TRANSFER=native', 'OFI_ADDRESSING=virtual_address']],
  'strict':             ['ofi:strict',       4, ['SHM=0', 'TRANSFER=native']],
  'strict-virtual':     ['ofi:strict',       4, ['SHM=0', 'OFI_ADDRESSING=virtual_address']],
  'card':               ['ofi:card',         4, ['SHM=0']],
  'card-nodes':         ['ofi:card',         2, ['PRETEND_NODES=2']],
  'card-unserved':      ['ofi:card',         2, ['PRETEND_NODES=2', 'PROGRESS_THREAD=0']],
  'card-coherent':      ['ofi:card',         2, ['PRETEND_NODES=2', 'OFFLOAD=coherent_atomics']],
  'card-transfers':     ['ofi:card',         4, ['SHM=0']],
  'ucx-native':         ['ucx',              4, ['SHM=0', 'TRANSFER=native']],
  'ucx-batched':        ['ucx',              4, ['SHM=0', 'TRANSFER=batched']],
  'ofi-nodes':          ['ofi:tcp;ofi_rxm',  2, ['PRETEND_NODES=2']],
  'ucx-nodes':          ['ucx',              2, ['PRETEND_NODES=2']],
  'ofi-hosts':          ['ofi:tcp;ofi_rxm',  2, []],
  'ucx-hosts':          ['ucx',              2, []],
}
  network = row[0].split(':')
  if (network[0] == 'ofi' and not ofi_dep.found()) or (network[0] == 'ucx' and not ucx_dep.found())
    continue
  endif
  on_hosts = name.endswith('-hosts')
  args = ['-n', '4', 'TEST_NETWORK=' + row[0], 'TEST_NODES=@0@'.format(row[1])]
  args += on_hosts ? ['--hosts', '2'] : []
  args += network[0] == 'none' ? [] : ['FARSIDE_TRANSPORT=' + network[0]]
  args += network[0] == 'ofi' ? ['FARSIDE_OFI_PROVIDER=' + network[1]] : []
  args += name.startswith('strict') ? strict_env : []
  args += name.startswith('card') ? card_env : []
  args += {'card-coherent': ['CARD_ATOMICS=coherent'], 'card-transfers': ['CARD_ATOMICS=none']}.get(name, [])
  foreach setting : row[2]
    args += 'FARSIDE_' + setting
  endforeach
  paths += {name: {'args': args, 'suite': on_hosts ? 'hosts' : 'ranks'}}
endforeach

# For what would take too long on every path.
main_paths = []
foreach name : ['shm', 'ofi-native', 'ucx-native', 'ofi-nodes', 'ucx-nodes']
  main_paths += name in paths ? [name] : []
endforeach

test('harness', find_program('harness_test.sh'), suite: 'ranks', timeout: 120,
  args: [launch.full_path(), executable('harness_test', 'harness_test.cpp', dependencies: ranks_dep)])

shared_module('keep-loaded', 'keep_loaded.c', build_by_default: false,
  override_options: ['b_sanitize=none'])
