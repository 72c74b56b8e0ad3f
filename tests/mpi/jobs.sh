#!/bin/bash
# Whole jobs, judged by what they print.   jobs.sh CASE LAUNCH FARSIDE_RUN ROUTE JOB [ARGS...]
set -uo pipefail
case=$1 launch=$2 farside_run=$3 route=$4 job=$5
shift 5

# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"

# scene NAME [LAUNCH_ARGS...]
scene() {
  "$launch" -n 2 FARSIDE_STATS=1 "${@:2}" "$farside_run" --route "$route" "$job" "$1"
}

endings() {
  run 0 scene no-window
  expect_lines 2 '^farside: .* windows=0'
  run 0 scene unfreed
  expect_lines 2 '^farside: .* direct_ops=1 '
  expect '^farside warning: .*freed'
  run 0 scene free-in-finalize
  expect_lines 2 '^rank . has 1$'
  expect_lines 2 '^farside: .* direct_ops=1 '
  expect_lines 0 'warning'
  run failure scene out-of-range
  expect '^farside warning: MPI_Put: .*rank 0'
  expect_lines 0 'still running'
  run failure scene plain FARSIDE_TRANSPORT=pigeon
  expect '^farside warning: MPI_Win_allocate: .*pigeon'
}

# Open MPI 4.1 can be told to let the survivors live.
death() {
  output=$(scene death OMPI_MCA_orte_enable_recovery=1 "$@" -n 2 2>&1) last_command="the job"
  expect '^failed: lock 1, access 1, fence 1, free 1$'
  expect '^farside warning: MPI_Win_fence: .*rank 1'
}

# Rank 0 answers each of rank 1's 100 cycles twice, or once if locks are deferred. Making and freeing
# the window takes a few dozen messages more.
round_trips() {
  run 0 scene cycles "$@" -n 2 FARSIDE_BATCH_DELAY=0
  expect_lines 2 '^farside: .* network_messages=2[0-4][0-9] '
  run 0 scene cycles "$@" -n 2 FARSIDE_BATCH_DELAY=0 FARSIDE_DEFERRED_LOCKS=1
  expect_lines 2 '^farside: .* network_messages=1[0-4][0-9] '
}

# Open MPI joins two jobs only by TCP, which the launcher keeps on loopback.
spawning=OMPI_MCA_btl=self,vader,tcp

# JOB is the spawner. The settings come after mpirun, so a child can have them only from its parent.
spawn() {
  local parent=("$launch" -n 2 "$spawning" env FARSIDE_STATS=1 "$farside_run" --route "$route" "$job")
  run 0 "${parent[@]}" several
  expect_lines 2 '^a child has 10$'
  expect_lines 4 '^farside: .* windows=1'
  run 0 "${parent[@]}" by-name
  expect_lines 1 '^a child has 6$'
  expect_lines 3 '^farside: .* windows=1'
  [[ $route == pmpi ]] || return 0
  run 0 "${parent[@]:0:5}" "FARSIDE_PROFILE=$scratch/profile" "${parent[@]:5}" by-name
  run 0 grep -H '^job ' "$scratch"/profile*
  expect '/profile:job 2 ' '/profile\.job[0-9]+:job 1 '
}

# JOB is the spawner.
without_farside() {
  run failure "$launch" -n 2 "$spawning" "$farside_run" --route "$route" "$job" bare
  expect 'a rank of the communicator runs without farside'
}

# Open MPI 5.0.7 sometimes loses a neighbour when it starts a second time, without farside too.
scene_if_connected() {
  local printed status
  for _ in 1 2 3 4 5; do
    printed=$(scene "$1" 2>&1)
    status=$?
    [[ $1 == again && $printed == *'failed during shared memory initialization'* ]] || break
  done
  echo "$printed"
  return $status
}

# JOB is the sessions program. Farside ends once, with the last holder of MPI.
sessions() {
  run 0 scene alone
  expect_lines 2 '^right$'
  expect_lines 2 '^farside: .* windows=1'
  expect 'shm_batched_ops=[1-9]'
  local name
  for name; do
    run 0 scene_if_connected "$name"
    expect_lines 4 '^right$'
    expect_lines 0 'farside warning'
    if [[ $name == again ]]; then
      expect_lines 4 '^farside: .* windows=1'
    else
      expect_lines 2 '^farside: .* windows=2'
    fi
  done
}

parameters() {
  run failure scene plain OMPI_MCA_osc_rdma_no_locks=1
  expect 'MPI_Win_lock_all: .*no_locks'
  run failure scene plain OMPI_MCA_btl_ofi_mode=7
  expect 'btl_ofi_mode is "7"'
  run failure scene plain OMPI_MCA_btl_ofi_num_contexts_per_module=-3
  expect 'contexts.*-3|-3.*contexts'
  [[ $1 == ofi ]] || return 0
  run 0 scene plain FARSIDE_SHM=0 OMPI_MCA_btl_ofi_provider_include=sockets \
    OMPI_MCA_btl_ofi_disable_sep=1 OMPI_MCA_btl_ofi_mode=1
  expect_lines 2 '^farside: .*ofi:sockets'
}

# As without farside-run: the component stands where rdma stood.
component() {
  export OMPI_MCA_mca_base_component_path=$1:SYSTEM_DEFAULT
  run 0 ompi_info --param osc farside --parsable
  expect ':osc_farside_priority:value:110$'
  expect ':osc_farside_transport:value:auto$'
  run 0 "$launch" -n 2 --mca osc farside --mca osc_farside_stats 1 "$job"
  expect_lines 2 '^farside: .* direct_ops=1 '
}

# JOB is linked with libfarside-mpi before MPI.
linked() {
  run 0 "$launch" -n 2 FARSIDE_STATS=1 "$job"
  expect_lines 2 '^farside: .* direct_ops=1 '
  expect_lines 0 'warning'
}

# The argument is a program on a library that only looks like another MPI.
launcher() {
  run 0 "$farside_run" --version
  expect '^farside [0-9.]+ for (Open MPI|MPICH|MPI.s standard ABI) '
  run 0 "$farside_run" printenv LD_PRELOAD
  expect 'libfarside-mpi\.so'
  run failure "$farside_run"
  expect '^usage: '
  run failure "$farside_run" --route rdma "$job"
  expect 'takes osc or pmpi, not "rdma"'
  run failure "$farside_run" no-such-program
  expect 'no program no-such-program'
  run failure "$farside_run" --route "$route" "$1"
  expect 'uses another MPI than farside: it loads .*libmpi\.so\.999.* built for '
}

"$case" "$@"
