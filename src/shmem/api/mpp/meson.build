foreach name : ['shmem.h', 'shmemx.h', 'pshmem.h']
  configure_file(input: 'forward.h.in', output: name, configuration: {'NAME': name},
    install_dir: shmem_includedir / 'mpp')
endforeach
