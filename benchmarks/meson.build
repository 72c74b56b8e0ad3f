# All but two suites need only MPI: scripts/compare builds those with each peer's mpicc, and
# shmem_suite.cpp too with its oshcc.
farside_bench = executable('farside-bench',
  'footprint.cpp', 'harness.cpp', 'limits.cpp', 'main.cpp', 'mpi_suite.cpp', 'native_suite.cpp',
  'options.cpp', 'report.cpp', 'shmem_suite.cpp', 'tcp.cpp',
  cpp_args: ['-DFARSIDE_BENCH_NATIVE', '-DFARSIDE_BENCH_SHMEM'],
  dependencies: farside_shmem_dep,
  install: true,
  install_rpath: program_rpath)

# scripts/compare builds its own copy. This target is here so that clang-tidy finds the flags.
shared_module('patient-send', 'patient_send.c', build_by_default: false)
