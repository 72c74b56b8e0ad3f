#!/bin/bash
# farside-bench objects to lost data and to bad command lines.
#
#   complaints_test.sh LAUNCH BENCH LOSSY_MPI
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
launch=$1 bench=$2 lossy=$3

patterns=(startup {put,get,acc,get_acc,fop,cas}_latency get_chain put_bw get_bw put_bibw
  scattered_put scattered_acc strided_put hot_word busy_target alloc_free idle_flush window_cost
  message_rate many_{windows,regions,pending,blocks})
# AddressSanitizer would insist on coming first.
run 1 "$launch" env LD_PRELOAD="$lossy" ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 \
  "$bench" --api mpi -c -i 2 -m 8:8 "${patterns[@]}"
expect_lines ${#patterns[@]} '^[0-9]+( +[-0-9.]+)+ +Fail$'

run 0 "$launch" "$bench" put_latency -m 8 -i 2 -x 0
expect_lines 4 '^(1|2|4|8) +[0-9]+\.[0-9]{4}$'

refuses() {
  run 2 "$launch" "${@:2}"
  expect_lines 1 "^farside-bench: $1"
}
refuses 'there is no pattern put for' "$bench" put
refuses "-s takes one of flush, .*, not 'wait'" "$bench" put_latency -s wait
refuses '-m takes MIN:MAX with the smaller first' "$bench" put_latency -m 64k:8
refuses 'two ranks or more' -n 1 "$bench" put_latency
