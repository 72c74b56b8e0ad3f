#!/bin/bash
# farside-info on a card that is faulty, and on jobs that do not suit it.
#
#   tune_faults_test.sh FARSIDE_INFO LAUNCH ARGS...
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
info=$1
shift

run failure "$@" -n 2 CARD_SPOILS=4096 "$info" --tune 0.1
expect '^WRONG: put 4 KiB \(native\): the target found word [0-9]+ as [0-9]+, not [0-9]+$' \
  '^WRONG: get 4 KiB \(native\): the origin read word ' '^  none, since some results were wrong'
expect_lines 0 '^WRONG: .*(\(batched\)|64 KiB)|All results were right'

# The target stops for good, long before the timing would end.
stop_rank_1='[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || { sleep 3; kill -STOP $$; } & exec "$@"'
run failure "$@" -n 2 FARSIDE_STALL_WARNING=1s sh -c "$stop_rank_1" - "$info" --tune 60
expect '^farside-info: gave up after 4 s in: [a-z]'

run failure "$@" -n 3 "$info" --tune
expect '^farside-info: --tune needs 2 ranks, not 3'
run failure "$@" -n 2 FARSIDE_PRETEND_NODES=1 "$info" --tune
expect '^farside-info: .*--tune needs its ranks on two nodes'
run 2 "$info" --tune soon
expect '^usage: '
