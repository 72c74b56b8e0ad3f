shmem_includedir = get_option('includedir') / 'farside-shmem'
shmem_generated = custom_target('shmem-api',
  input: 'generate.py',
  depend_files: ['tables.py', 'shmem.h.in', 'pshmem.h.in', 'entry_points.cpp.in'],
  output: ['shmem.h', 'pshmem.h', 'entry_points.cpp'],
  command: [find_program('python3'), '@INPUT@', meson.project_version(), '@OUTPUT@'],
  install: true,
  install_dir: [shmem_includedir, shmem_includedir, false])
shmem_include = include_directories('.')

# These include the generated ones by relative paths, so they have to lie beside them.
configure_file(input: 'shmemx.h.in', output: 'shmemx.h', configuration: {'NAME': 'shmem.h'},
  install_dir: shmem_includedir)
subdir('mpp')
