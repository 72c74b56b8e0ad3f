#!/bin/bash
# Whole OpenSHMEM jobs, judged by what they print.   jobs.sh CASE LAUNCH JOB [ARGS...]
set -uo pipefail
case=$1 launch=$2 job=$3
shift 3

# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"

greets() {
  run 0 "$launch" "$@"
  expect '^PE 0 heard from 1$' '^PE 1 heard from 0$'
  expect_lines 0 'warning'
}

# The argument is farside-run. Three of these leave out shmem_finalize.
programs() {
  for scene in generic old globals mpi-first mpi-later again; do
    greets "$job" $scene
  done
  expect_lines 6 'heard from'
  for scene in mpi-first mpi-later; do
    greets FARSIDE_STATS=1 "$1" --route pmpi "$job" $scene
    expect_lines 2 '^farside: .* windows=3'
  done
}

variables() {
  run 0 "$launch" SMA_VERSION=1 SHMEM_DEBUG= SMA_SYMMETRIC_SIZE=3.1Mx "$job" plain
  expect_lines 1 '^farside [0-9.]+, OpenSHMEM 1\.6$'
  expect_lines 2 '^farside: PE . of 2 .* heap of 3250586 bytes'
  run 0 "$launch" SHMEM_INFO=1 SMA_SYMMETRIC_SIZE=1 SHMEM_SYMMETRIC_SIZE=.5t "$job" plain
  expect_lines 1 'SHMEM_SYMMETRIC_SIZE: 549755813888\.'
  for size in -1 lots 3T; do
    run 0 "$launch" SHMEM_SYMMETRIC_SIZE=$size "$job" plain
    expect_lines 2 "^farside: shmem_init_thread: .*SHMEM_SYMMETRIC_SIZE is '$size'"
    expect_lines 2 '^shmem_init_thread has failed'
  done
  run failure "$launch" SHMEM_SYMMETRIC_SIZE=1x "$job" generic
  expect '^farside: shmem_init: .*SHMEM_SYMMETRIC_SIZE'
}

# The arguments go to the launcher, here and for deaths.
global_exit() {
  for status in 0 5; do
    run $status "$launch" "$@" -n 3 "$job" exit $status
    expect_lines 3 'has buffered this$'
    expect_lines 2 '^an exit handler ran$'
    expect_lines 0 '^farside'
  done
}

ends() {
  run failure "$launch" "$job" "$1"
  expect "^farside: $2"
  expect_lines 0 'still running'
}

misuse() {
  ends unstarted 'shmem_long_p: .*call shmem_init first'
  ends private 'shmem_long_atomic_add on PE 1: the address 0x[0-9a-f]+ is not symmetric'
  ends overrun 'shmem_putmem on PE 1: 65 bytes at .* run past the end'
  ends misaligned 'shmem_long_atomic_add on PE 1: the address 0x[0-9a-f]+ is not aligned to 8 bytes'
  ends pe 'shmem_long_g on PE 1: there is no PE 2 in a job of 2'
  ends context 'shmem_ctx_long_p on PE 1: the context has been destroyed'
  ends unlocked 'shmem_clear_lock on PE 1: this PE does not hold the lock'
  ends set 'shmem_barrier on PE 1: the active set .* does not fit'
  ends early 'exit without shmem_finalize on PE 1: '
  run 3 "$launch" "$job" failing
  run 4 "$launch" "$job" verdict
  expect_lines 2 'has buffered this$'
}

# Open MPI 4.1 can be told to let the survivors live, as srun does.
deaths() {
  for call in barrier:barrier_all fetch:long_atomic_fetch_inc test:long_test lock:test_lock \
    wait:long_wait_until; do
    last_command="the job with $call"
    output=$("$launch" OMPI_MCA_orte_enable_recovery=1 "$@" -n 2 \
      "$job" death "${call%:*}" 2>&1)
    expect "^farside: shmem_${call#*:} on PE 0: .*(rank|PE) 1"
  done
}

"$case" "$@"
