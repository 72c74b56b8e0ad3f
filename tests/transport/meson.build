# One test of the Backend interface, over every back end. See docs/adding-a-back-end.md.
channel_main = static_library('channel-main', 'channel_fixture.cpp', 'teardown_test.cpp',
  dependencies: [internals_dep, gtest_dep],
  override_options: quick_to_compile)
channel_test = executable('channel_test', 'message_test.cpp', 'native_test.cpp',
  link_whole: channel_main,
  dependencies: [internals_dep, gtest_dep],
  override_options: quick_to_compile)

loopback = ['FARSIDE_INTERFACE=lo', 'FI_TCP_IFACE=lo', 'FI_NET_IFACE=lo', 'FI_SOCKETS_IFACE=lo']

# name: how Traits::name has to start, then the environment
channel_variants = {'shm': ['shm', []]}
if ucx_dep.found()
  channel_variants += {'ucx': ['ucx', ['FARSIDE_TRANSPORT=ucx']]}

  ucx_test = executable('ucx_test', 'ucx_test.cpp',
    link_whole: channel_main,
    export_dynamic: true,
    dependencies: [internals_dep, gtest_dep, ucx_dep.partial_dependency(compile_args: true, includes: true)])
  test('ucx', ucx_test, args: ['--gtest_filter=Ucx.*', 'ucx'],
    env: loopback + ['FARSIDE_TRANSPORT=ucx'], depends: network_modules, suite: 'unit', timeout: 120)
endif
if ofi_dep.found()
  foreach name, row : {
    'rxm':              ['tcp;ofi_rxm', 'OFI_ADDRESSING=auto'],
    'rxm-virtual':      ['tcp;ofi_rxm', 'OFI_ADDRESSING=virtual_address'],
    'rxm-two-sided':    ['tcp;ofi_rxm', 'OFI_MODE=two_sided'],
    'net':              [ofi_net,       'OFI_ADDRESSING=auto'],
    'net-virtual':      [ofi_net,       'OFI_ADDRESSING=virtual_address'],
    'sockets':          ['sockets',     'OFI_ADDRESSING=auto'],
    'sockets-virtual':  ['sockets',     'OFI_ADDRESSING=virtual_address'],
    'sockets-ordinary': ['sockets',     'OFI_SCALABLE_ENDPOINTS=off'],
    'strict':           ['strict',      'OFI_ADDRESSING=auto'],
    'strict-virtual':   ['strict',      'OFI_ADDRESSING=virtual_address'],
    'card':             ['card',        'OFI_ADDRESSING=auto'],
    'card-virtual':     ['card',        'OFI_ADDRESSING=virtual_address'],
  }
    channel_variants += {name: ['ofi:' + row[0],
      ['FARSIDE_TRANSPORT=ofi', 'FARSIDE_OFI_PROVIDER=' + row[0], 'FARSIDE_' + row[1]]
      + {'strict': strict_env, 'card': card_env}.get(row[0], [])]}
  endforeach

  ofi_test = executable('ofi_test', 'ofi_test.cpp',
    link_whole: channel_main,
    cpp_args: '-DOFI_NET="@0@"'.format(ofi_net),
    dependencies: [internals_dep, gtest_dep])
  test('ofi', ofi_test, args: ['--gtest_filter=Ofi.*', 'ofi'], env: loopback + strict_env,
    depends: network_modules, suite: 'unit', timeout: 120)
endif

foreach name, row : channel_variants
  test('channel-' + name, channel_test, args: row[0], env: loopback + row[1],
    depends: network_modules, suite: 'unit', timeout: 180)
endforeach
