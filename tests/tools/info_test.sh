#!/bin/bash
# info_test.sh LAUNCH FARSIDE_INFO NETWORK...
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
launch=$1 info=$2
shift 2

run 0 "$launch" -n 1 FARSIDE_PEER_TIMEOUT=3s FARSIDE_TRANSPROT=ofi "$info"
expect '^farside [0-9]+\.[0-9]+\.[0-9]+$' '^MPI: built for (Open MPI|MPICH) [0-9].*running with .*[0-9]' \
  '^  shm: usable' '^  cores +[1-9]' '^  FARSIDE_SHM=[a-z0-9]+$' 'Use shared memory within a host' \
  '^  FARSIDE_PEER_TIMEOUT=3 ?s  \(default: 10 ?s\)' '^farside warning: .*TRANSPROT.*FARSIDE_TRANSPORT'
for network in ofi ucx; do
  if [[ " $* " == *" $network "* ]]; then
    expect "^  $network [0-9.]+: usable" '^    tcp[^ ]* +lo +usable'
  else
    expect "^  $network: unusable: .*-D$network=enabled"
  fi
done

run failure "$launch" -n 1 FARSIDE_OFI_PROVIDER=nonesuch FARSIDE_TRANSFER=sideways "$info"
expect 'farside-info: .*sideways.*batched' '^  FARSIDE_TRANSFER=auto$'
run 0 "$launch" -n 1 FARSIDE_OFI_PROVIDER=nonesuch "$info"
expect '^  ofi.*: unusable: .*(nonesuch|-Dofi=enabled)'

run 0 "$info" --version
expect '^farside [0-9.]+$'
run 2 "$info" --chekc
expect '^usage: '

run 0 "$launch" -n 3 "$info" --check
expect '^  2 \(.+\) +0 \(.+\) +direct +[0-9.]+ us$' '^9 of 9 pairs work$'
for network in "$@"; do
  run 0 "$launch" -n 4 FARSIDE_PRETEND_NODES=2 FARSIDE_TRANSPORT="$network" "$info" --check
  expect '^  3 \(.+\) +2 \(.+\) +direct +[0-9.]+ us$' "^  3 \(.+\) +1 \(.+\) +${network}.* +[0-9.]+ us$" \
    '^16 of 16 pairs work$'
done
run failure "$launch" FARSIDE_SHM=0 FARSIDE_TRANSPORT=ofi FARSIDE_OFI_PROVIDER=nonesuch "$info" --check
expect '^farside-info: .*rank 0'
