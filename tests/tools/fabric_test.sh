#!/bin/bash
# What farside-info and the statistics say of a fabric.
#
#   fabric_test.sh LEVEL FARSIDE_INFO LAUNCH ARGS...
#
# LEVEL is the offload that the path of ARGS has.
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
level=$1 info=$2
shift 2
launch=("$@" -n 2)

# Who serves lone transfers, runs, and locks, signals and declared atomics.
moves=cpu runs=cpu words=cpu
[[ $level == none ]] || moves=card runs=both
[[ $level != atomics ]] || words=card
alone() { if [[ $1 == card ]]; then echo yes; else echo no; fi; }

run 0 "${launch[@]}" FARSIDE_STATS=1 "$info" --check
expect "^Who serves rank 0 at rank 1, with offload $level,"
expect_lines 3 "^  (transfers|strided|dynamic) +$moves +$moves "
expect_lines 3 "^  (locks|signals|declared_atomics) +$words +$words "
expect "^  runs +$runs +$runs " '^  atomics +cpu +cpu '
expect_lines 2 'farside: rank=[01] .* windows=4$'
expect_lines 2 "farside serving: rank=[01] offload=$level transfers=$moves strided=$moves \
dynamic=$moves runs=$runs locks=$words signals=$words declared_atomics=$words atomics=cpu$"

time='[0-9]+\.[0-9]+'
run 0 "${launch[@]}" FARSIDE_PEER_TIMEOUT=1min "$info" --tune 0.3
expect '^farside [0-9.]+$' '^MPI: built for' '^  rank 1: .*, (ofi|ucx)' "^  offload: $level$" \
  '^  FARSIDE_PEER_TIMEOUT=(60 ?s|1 ?min)$' '^  UCX_NET_DEVICES=lo$' '^Suggested settings$' \
  '^All results were right\.$' \
  "^  put 8 B +$time [nb] +$time n +$time b +$(alone $moves)$" \
  "^  get 1 MiB +$time n?b? +$time n +$time b +$(alone $moves)$" \
  "^  get 8 B, dynamic .* $(alone $moves)$" \
  "^  exclusive lock, put 8 B .* $(alone $words)$" \
  "^  put 8 B, signal .* $(alone $words)$" \
  "^  fetch-add 8 B, declared .* $(alone $words)$" \
  "^  add 1 KiB +$time .* $(alone $words)$"
expect_lines 47 "( +$time n?b?){3} +(yes|no)$"
expect_lines 0 'FARSIDE_OFFLOAD|WRONG'
