#!/bin/bash
# deb.sh FOLDER: installs the package in that folder, and uses it and the MPI program beside it.
# For scripts/test-deb, which runs this in a clean root.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/../support/expect.sh"
given=$1
launch=$scratch/launch
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq --no-install-recommends)

# Running needs only what the package depends on. iproute2 lets the launcher hide the network.
run 0 "${apt[@]}" update
run 0 "${apt[@]}" install "$given"/farside_*.deb iproute2
run failure command -v c++
"$here/../support/write-launch" "$launch" mpirun.openmpi

run 0 "$launch" farside-info --check
expect '^4 of 4 pairs work'
run 0 "$launch" FARSIDE_STATS=1 "$given/mpi_program"
expect_lines 0 '^farside'
for route in pmpi osc; do
  run 0 "$launch" FARSIDE_STATS=1 farside-run --route $route "$given/mpi_program"
  expect_lines 2 '^farside:.* windows=1'
  echo "An unmodified MPI program ran by the $route route"
done

# Compiling needs only what it recommends.
read -ra recommended <<<"$(dpkg-query --show --showformat '${Recommends}' farside | tr -d ,)"
run 0 "${apt[@]}" install "${recommended[@]}"
BUILD_DIR=$scratch "$here/../../scripts/demo" --installed
run 0 ldd "$scratch/installed/histogram"
expect 'libfarside\.so\.1 => (/usr)?/lib/'

run 0 "${apt[@]}" purge farside
run 0 find /usr -name '*farside*'
expect_lines 0 .
