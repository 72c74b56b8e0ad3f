#!/bin/bash
# Shows that a failure or a hang on one rank fails a run.   harness_test.sh LAUNCH PROGRAM
set -euo pipefail
launch=$1 program=$2
unset TEST_TIME_FACTOR
export GTEST_COLOR=no

must_fail() {
  local output
  if output=$("$launch" -n 2 "$program" "--gtest_filter=Harness.$1" 2>&1); then
    printf '%s\n%s passed, but had to fail\n' "$output" "$1"
    return 1
  fi
  grep -F "$2" <<<"$output" || { printf '%s\n%s did not print: %s\n' "$output" "$1" "$2"; false; }
}

"$launch" -n 2 "$program" --gtest_filter=Harness.Passes
must_fail FailsOnTheLastRank '[  FAILED  ] Harness.FailsOnTheLastRank'
must_fail LeavesTheOthersWaiting 'rank 1: gave up after 5 s waiting for the other ranks'
must_fail Hangs 'gave up after 1 s in Hangs'
must_fail IsNoTest 'no test matches'
