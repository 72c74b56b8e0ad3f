#!/bin/bash
# Runs a job with FARSIDE_STATS=1, and passes only if the job does and farside carried its traffic.
#
#   carried.sh RANKS COUNTER[,COUNTER...] COMMAND...
#
# Each rank must print its statistics line, and each COUNTER must be above 0 on some rank.
set -uo pipefail
ranks=$1 counters=$2
shift 2

output=$(FARSIDE_STATS=1 "$@" 2>&1)
status=$?
echo "$output"
((status == 0)) || exit $status

# mpirun may put a rank's line after another's unfinished one.
lines=$(grep -o 'farside: .*' <<<"$output")
if (($(grep -c . <<<"$lines") != ranks)); then
  echo "expected a statistics line from each of $ranks ranks"
  exit 1
fi
for counter in ${counters//,/ }; do
  grep -Eq " $counter=[1-9]" <<<"$lines" || { echo "$counter is 0 on every rank"; exit 1; }
done
