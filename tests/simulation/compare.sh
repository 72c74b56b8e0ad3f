#!/bin/bash
# Compares the simulator's counts with those of a real job over TCP, and prints both.
#
#   compare.sh LAUNCH REAL_COUNTS SIMULATE RANKS PER_NODE [NAME=VALUE...]
#
# Letters to one rank may share a message, and searches break ties at random, so the counts may
# differ by a tenth. A search is repeated if a rank on its way has no core for a while, so the job
# gets three tries.
set -euo pipefail
launch=$1 real=$2 simulate=$3 ranks=$4 per_node=$5
nodes=$(for ((rank = 0; rank < ranks; rank++)); do echo $((rank / per_node)); done | paste -sd,)

simulated=$("$simulate" counts "$ranks" "$per_node")
for _ in 1 2 3; do
  counts=$("$launch" -n "$ranks" FARSIDE_TRANSPORT=ofi FARSIDE_OFI_PROVIDER='tcp;ofi_rxm' \
    FARSIDE_BATCH_DELAY=0 FARSIDE_PRETEND_NODES="$nodes" "${@:6}" "$real")
  echo "call messages simulated connections simulated"
  awk '
    function differ(real, simulated) { return real > 1.1 * simulated || real < 0.9 * simulated }
    NR == FNR { messages[$1] = $10; connections[$1] = $11; next }
    {
      print $1, $2, messages[$1], $3, connections[$1]
      calls++
      wrong += differ($2, messages[$1]) || differ($3, connections[$1])
    }
    END { exit wrong > 0 || calls != 6 }' <(echo "$simulated") <(echo "$counts") && exit
done
exit 1
