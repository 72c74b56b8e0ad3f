#!/bin/bash
# Whole jobs under the statistics, the profile and the checking mode, judged by what they print.
#
#   jobs.sh CASE API TOOLS SCENES LAUNCH [ARGS...]
#
# API is native, shmem, or the drop-in's route: pmpi or osc. TOOLS is the folder of farside-run.
set -uo pipefail
case=$1 api=$2 tools=$3 program=$4
shift 4
launcher=("$@" -n 3 OMPI_MCA_odls_base_sigkill_timeout=0)

# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"

route=(--route "$api") rank=rank flush=flush
[[ $api == pmpi || $api == osc ]] || route=()
[[ $api != shmem ]] || rank=PE flush=shmem_quiet

# job [NAME=VALUE...] [OPTION...] SCENE...
job() {
  local settings=() options=()
  while [[ $1 == [A-Z]*=* ]]; do settings+=("$1") && shift; done
  while [[ $1 == -* ]]; do options+=("$1") && shift; done
  "${launcher[@]}" "${settings[@]}" "$tools/farside-run" "${route[@]}" "${options[@]}" "$program" "$@"
}

# at WINDOW INDEX RANK: how a report names that element.
at() {
  case $api in
    native) echo "window '$1' at index $2 \\(offset $(($2 * 8))\\) of rank $3" ;;
    shmem) echo "window 'symmetric memory' at offset [0-9]+ \\(byte $(($2 * 8)) of the variable '$1'\\) of PE $3" ;;
    *) echo "window '$1' at displacement $2 \\(offset $(($2 * 8))\\) of rank $3" ;;
  esac
}

# cued PATTERN COMMAND...: as `run 0`, and gives the cue once the job has printed PATTERN.
cued() {
  local pattern=$1 process tries
  shift
  last_command=$*
  rm -f "$scratch/cue"
  TEST_CUE=$scratch/cue "$@" >"$scratch/log" 2>&1 &
  process=$!
  for ((tries = 0; tries < 600; tries++)); do
    if grep -qsE -e "$pattern" "$scratch/log" || ! kill -0 $process 2>/dev/null; then break; fi
    sleep 0.05
  done
  touch "$scratch/cue"
  wait $process
  local status=$?
  output=$(<"$scratch/log")
  ((status == 0)) || give_up "exit status $status"
  expect "$pattern"
}

conflict='^farside check: conflicting accesses to'

bugs() {
  run failure job --check stale buffers races
  expect '^stale in 100 of 100 rounds$' '^the early result is wrong$' 'will exit with status 66$' \
    "^farside check: $rank 0 changed the source of a put before it was complete: on $(at rows 5 1); is a $flush missing" \
    "^farside check: $rank 1 read or wrote the result of a get before it was complete: on $(at rows 6 2);" \
    "$conflict $(at fenced 4 2): a put by $rank 0 and a put by $rank 1, with no synchronisation" \
    "$conflict $(at flushed 5 2): a put by $rank 0 and a get by $rank 1, with no synchronisation"
  [[ $api != shmem ]] || expect "$conflict window 'symmetric memory' at offset [0-9]+ of PE 2: a put by PE 0 and a put by PE 1"
  [[ $api != native ]] || expect "$conflict $(at mixed 6 2): an accumulate by rank 0 and a put by rank 1" \
    "$conflict $(at twice 7 0): a put by rank 1 and a put by rank 1, with no flush"

  run 0 job --check correct
  expect '^counted 15$'
  expect_lines 0 '^farside check|cannot see'
  [[ $api == pmpi ]] || return 0
  # The setting alone does not see the program's messages, and must not take them for missing.
  run 66 job FARSIDE_CHECK=1 correct races
  expect "^farside warning: the checking mode cannot see the program's MPI_.*farside-run --check$" \
    "$conflict $(at fenced 4 2)"
  expect_lines 0 orderly
}

# What only a debug register can see.
loads() {
  run 0 job --check correct
  if grep -q 'gets no watchpoints' <<<"$output"; then
    echo "$output"
    exit 77
  fi
  run 66 job --check stale early-word
  expect "$conflict $(at halo 3 1): a put by $rank 0 and a load or store by $rank 1, before the put" \
    "^farside check: $rank 0 read or wrote the result of a get before it was complete: on $(at words 2 1);"
  # Without the mode, one host hides both.
  run 0 job stale early-word
  expect '^stale in 0 of 100 rounds$'
  expect_lines 0 '^farside'
}

mismatches() {
  local calls='^farside check: mismatched collective calls:'
  run failure job --check crossed
  if [[ $api == shmem ]]; then
    expect "$calls rank 0 is in barrier, and rank 1 in broadcast$"
  else
    expect "$calls rank 0 is in fence on window 'one', and rank 1 in fence on window 'other'$"
  fi
  [[ $api == native ]] || return 0
  local windows="^farside check: mismatched windows: rank 0 makes window"
  run failure "${launcher[@]}" FARSIDE_CHECK=1 "$program" mismatches
  expect "$windows 'field' of long( int)?, and in the same call rank 1 makes window 'field' of double$" \
    "$windows 'old' of long( int)?, and in the same call rank 1 makes window 'new' of long" \
    "$calls rank 0 is in allreduce, and rank 1 in barrier$"
  expect_lines 3 '^error: mismatched collective calls'
}

# For a path on which each rank is a node.
profile() {
  local window="window 'table'" remedy='issue many MPI_Get before one flush' summary
  # A rank that loses its core between a get and its flush has nothing left to wait for.
  local nearly_all='(14,[0-9]{3}|15,0[0-9]{2})'
  [[ $api != native ]] || remedy='use a list of locations'
  [[ $api != shmem ]] || window="window 'symmetric memory'" remedy='use shmem_get_nbi'
  for _ in 1 2 3; do # if it loses its core while the window is made, that is the main cost
    run 0 job "--profile=$scratch/profile" gets
    [[ $output != *'single gets on'* ]] || break
  done
  expect '^farside profile: 3 ranks for ' "^  single get .* $nearly_all +$nearly_all " \
    "^  $window .* 15,000 +117 KiB +$nearly_all$" "^  Round trips +$nearly_all, of " \
    '^  Operations +0 by load and store .*; 15,000 sent' '^  Sizes +15,000 up to 8 B$' \
    '^  Batches +15,000, .* operations in each: 1$' '^  Busiest ranks +rank .*; rank .*; rank ' \
    '^  Busiest targets +rank 0, 33%; rank 1, 33%; rank 2, 33%$' \
    "time went to [0-9,]+ single gets on $window, a round trip each; $remedy"
  summary=$(sed '/^$/d; /For pictures/d' <<<"$output")
  run 0 "$tools/profile/farside-profile" "$scratch/profile"
  [[ $(sed '/^$/d' <<<"$output") == "$summary" ]] || give_up "the file's summary is not the job's"
  output=$(<"$scratch/profile")
  expect '^flow 0 1 5000 40000$' '^flow 1 2 5000 40000$' '^flow 2 0 5000 40000$'
  expect_lines 3 '^flow '
  [[ $api == native ]] || return 0

  cued "lock on window 'queue' at rank 1 waits" "${launcher[@]}" FARSIDE_STALL_WARNING=50ms \
    "FARSIDE_PROFILE=$scratch/profile" "$program" list locks
  expect "^  $window .* 15,000 +117 KiB +[0-3]$" "^  Lock waits .* for rank 2 of window 'queue'"
  expect_lines 0 'single get'
  run failure job "--profile=$scratch/no/profile" gets
  expect "^farside-run: --profile is \"$scratch/no/profile\", which cannot be written"
  run failure job "FARSIDE_PROFILE=$scratch/no/profile" gets
  expect 'FARSIDE_PROFILE is .* which cannot be written'
}

# For one host.
statistics() {
  run 0 job FARSIDE_STATS=1 "--profile=$scratch/profile" gets
  expect_lines 3 '^farside: rank=. network=none direct_ops=5000 direct_bytes=40000 '
  expect '^  Operations +15,000 by load and store \(117 KiB\); 0 sent'
  [[ $api == native ]] || return 0
  cp "$scratch/profile" "$scratch/earlier"
  run 0 job "--profile=$scratch/profile" gets full-disk
  expect '^farside warning: the profile is lost: cannot write .*/profile: '
  run 0 cmp "$scratch/profile" "$scratch/earlier"
  run failure compgen -G "$scratch/profile?*"
  run 0 job FARSIDE_STATS=1 threads
  expect_lines 3 '^farside: rank=. network=none direct_ops=120000 direct_bytes=960000 '
}

errors() {
  case $api in
    native)
      run 0 job errors
      expect "^error: put on window 'bins': index 12 lies outside the 10 elements of rank 1$" \
        "^error: get on window 'bins': 3 elements at index 8 lie outside the 10 elements of rank 2$" \
        "^error: fetch or get_accumulate on window 'bins': index -1 lies outside" \
        "^error: get on window 'bins': index 2305843009213693952 lies outside" \
        "^error: put of a list on window 'bins': at location 1, index 10 lies outside" \
        "^error: put on window 'bins': there is no rank 3 " \
        "^error: flush on window 'bins': there is no rank 4 " \
        "^error: lock on window 'bins': there is no rank 5 " \
        "^error: signal: window 'bins' has no signal slot 16" \
        "^error: complete on window 'bins' at rank 0 follows no start$"
      ;;
    pmpi | osc)
      run failure job errors
      expect "MPI_Put: .*: 8 bytes at displacement 12 lie outside the 80 bytes of rank 1" \
        "MPI_Put: .*window 'bins'"
      ;;
  esac
}

messages() {
  local stalled='^farside warning: stalled for [0-9]+ ms:' soon=FARSIDE_STALL_WARNING=200ms
  # A rank that has no core for half of this time is taken for missing too.
  local later=FARSIDE_STALL_WARNING=2s meeting="fence on window 'steps'" stuck="window 'stuck'"
  errors
  # Open MPI does not tell its component of a window's name, which asks only after an error.
  [[ $api != osc ]] || meeting='fence on window 1' stuck='window 1'
  [[ $api != shmem ]] || meeting='barrier on .*'
  cued "$stalled $meeting at rank [01] waits for rank 2, which has not come$" job $later late-fence
  case $api in
    native)
      cued "$stalled wait on window 'edges' at rank 0 waits for ranks 1, 2$" job $soon late-epoch
      cued "$stalled $meeting at rank [01] waits for rank 2, which has not come$" job $later --check late-fence
      ;;
    shmem)
      cued "$stalled shmem_set_lock on .* at rank 1 waits for rank 2, which holds the lock or is ahead" \
        job $soon "--profile=$scratch/profile" late-unlock
      expect '^  lock +[0-9.]+% .* 1 ' "^  Lock waits .* for rank . of window 'symmetric memory'"
      ;;
    pmpi | osc)
      cued "$stalled the request of MPI_Rget_accumulate on $stuck at rank 0 waits for rank 1," \
        job $soon late-answer
      ;;
  esac
}

"$case"
