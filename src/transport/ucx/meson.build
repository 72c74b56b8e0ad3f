if ucx_dep.found()
  network_modules += shared_module('farside-ucx',
    files('backend.cpp', 'channel.cpp', 'context.cpp', 'devices.cpp', 'link.cpp', 'operation.cpp'),
    name_prefix: '',
    include_directories: [public_include, private_include],
    dependencies: [ucx_dep, threads_dep],
    gnu_symbol_visibility: 'inlineshidden',
    install: true,
    install_dir: module_dir)
endif
