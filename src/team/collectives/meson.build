library_sources += files(
  'allgather.cpp',
  'alltoall.cpp',
  'consensus.cpp',
  'hypercube.cpp',
  'reductions.cpp',
  'relay.cpp',
  'roll_call.cpp',
  'schedule.cpp',
  'split_barrier.cpp',
)
