#!/bin/bash
# Runs every pattern of farside-bench briefly, with validation. Asserts nothing about time.
#
#   smoke_test.sh native|mpi COMMAND...     COMMAND launches farside-bench
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
api=$1
shift
bench=${*: -1}

arguments=() expected=0
# add LINES PATTERN [OPTION...]: a run that must print that many figures
add() {
  expected=$((expected + $1))
  shift
  arguments+=("$@" -i 2 --then)
}

messages=0
[[ $api == mpi ]] || messages=1
add 3 startup
add $((2 + messages)) window_cost -m 2:2
add 16 many_windows many_regions many_pending many_blocks -m 2:20
add 2 message_rate
add 2 message_rate --shared-context
add 1 busy_target
add 3 alloc_free alloc_mem idle_flush --slices 3
add 4 flag_pingpong -m 16:128
[[ $api == mpi ]] || add 4 signal_pingpong -m 16:128
add 9 histogram gather tickets -m 3000:3000
if [[ $api == native ]]; then
  add 18 {histogram,gather,tickets}_{list,call} -m 3000:3000
  add 9 breadth_first kmers conjugate_gradient -m 100:100
  add 21 allreduce reduce broadcast scan alltoall{,v} start_barrier -m 8:8
  add 18 allreduce reduce broadcast scan alltoall{,v} -m 64k:64k
fi
add 8 bare_{store,load,load_chain,fetch_add,copy,add,resident} tcp_round_trip
add 12 {put,get,acc,get_acc}_latency -m 64k:256k
add 10 put_latency get_latency -m 1:16
transfers=({put,get,acc,get_acc,fop,cas}_latency get_chain put_bw get_bw put_bibw exchange
  scattered_put scattered_acc strided_put hot_word)
for option in '-s '{flush,flush_local,lock,deferred_lock,lock_all,fence,pscw} \
  '-w '{create,alloc_mem,dynamic}; do
  add ${#transfers[@]} "${transfers[@]}" -m 8:8 -W 5 "${option% *}" "${option#* }"
done
arguments+=(put_latency -m 8:8 --time 0.01) # the one run that is bounded by time

[[ $* != *--hosts* ]] || "$(dirname "$0")/../../scripts/test-hosts" --check || exit 77
# The launcher may cut a row with a line of the statistics, so those are kept for last.
errors_last() {
  local status=0
  "$@" 2>"$scratch/errors" || status=$?
  cat "$scratch/errors"
  return $status
}
run 0 errors_last env FARSIDE_STATS=1 "$@" --api "$api" --csv -c "${arguments[@]}"
expect_lines $((expected + 1)) ",$api,.*,Pass$"
expect '^farside:.*_ops=[1-9]'
for pattern in $("$bench" --api "$api" --help | sed '1,/^Patterns:/d' | awk '{print $1}'); do
  [[ $api.$pattern == mpi.signal_pingpong ]] || expect ",$pattern,"
done
