foreach name : ['breadth_first', 'conjugate_gradient', 'failed_allocation', 'halo_exchange',
                'hash_table', 'histogram', 'kmers', 'work_queue']
  examples += {name: executable(name, name + '.cpp', dependencies: farside_dep)}
endforeach

# Strict C99, which also shows that the C headers are.
examples += {'ring': executable('ring', 'ring.c',
  dependencies: farside_dep,
  c_args: '-pedantic-errors',
  override_options: 'c_std=c99')}
