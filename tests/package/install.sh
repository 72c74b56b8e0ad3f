#!/bin/bash
# install.sh BUILD_FOLDER NETWORK...: installs, moves the prefix, and uses it as adopters do.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/../support/expect.sh"
build=$(realpath "$1")
shift
launch=$build/tests/support/launch
cd "$scratch"
unset LD_LIBRARY_PATH # Meson points it at the build folder

run 0 meson install -C "$build" --no-rebuild --destdir "$scratch/staged"
prefix=$scratch/home/.local/farside # where the manual puts it
mkdir -p "$(dirname "$prefix")"
mv "$(dirname "$(find staged -type d -name bin)")" "$prefix"
export PKG_CONFIG_PATH
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name farside.pc)")
libdir=$(dirname "$PKG_CONFIG_PATH")

run 0 readelf --dynamic "$libdir/libfarside.so"
expect 'soname: \[libfarside\.so\.[0-9]+\]'
for program in "$prefix"/bin/* "$libdir"/*.so "$libdir"/farside/*.so; do
  [[ -e $program && $program != */farside-osh* ]] || continue # those are scripts
  run 0 ldd "$program"
  if grep -E "not found|$build" <<<"$output"; then
    give_up "it needs something outside the prefix"
  fi
done

run 0 "$launch" "$prefix/bin/farside-info" --check
expect '^4 of 4 pairs work'

read -ra flags < <(pkg-config --cflags --libs farside)
run 0 cc -std=c99 -pedantic -Werror "$here/program.c" "${flags[@]}" -Wl,-rpath,"$libdir" -o program
run 0 "$launch" ./program
expect '^2 ranks met'

# first_block LANGUAGE PAGE prints a block of the manual.
first_block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/ { /^\`\`\`\$/ q; /^\`\`\`/ !p }" "$here/../../docs/$2"; }

# follow PAGE runs the page's first commands as they stand, in a shell that knows nothing of the
# prefix. Only mpirun is replaced, by the launcher that keeps to this machine.
follow() {
  run 0 env -u PKG_CONFIG_PATH HOME="$scratch/home" LAUNCH="$launch" \
    bash -ec 'mpirun() { "$LAUNCH" "$@"; }'$'\n'"$(first_block sh "$1")"
}

first_block cpp tutorial.md >hello.cpp
follow tutorial.md
expect_lines 4 '^rank [0-3] heard from [0-3]$'
first_block c c-api.md >tickets.c
follow c-api.md
expect_lines 4 '^rank [0-3] drew ticket [0-3]$'
first_block c openshmem.md >draw.c
follow openshmem.md
expect_lines 4 '^PE [0-3] drew ticket [0-3]$'
run 0 "$prefix/bin/farside-oshcc" -std=c99 -pedantic -Wall -Wextra -Werror -c draw.c
run 0 "$prefix/bin/farside-oshc++" -std=c++11 -pedantic -Wall -Wextra -Werror -x c++ draw.c -o draw-cxx
read -ra shmem_flags < <(pkg-config --cflags --libs farside-shmem)
run 0 cc draw.c "${shmem_flags[@]}" -Wl,-rpath,"$libdir" -o draw-pc
for program in hello tickets; do
  run 0 ldd $program
  expect "libfarside\.so\.1 => $prefix/"
done

for project in cmake cmake-c; do
  run 0 cmake -S "$here/$project" -B $project -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
    --no-warn-unused-cli -DSHMEM_SOURCE="$PWD/draw.c"
  run 0 cmake --build $project
done
for program in ./draw-cxx ./draw-pc cmake-c/shmem_program; do
  run 0 "$launch" SHMEM_VERSION=1 $program
  expect '^farside .*OpenSHMEM 1\.6' '^PE 1 drew ticket'
done
run 0 "$launch" cmake-c/program
expect '^2 ranks met'
for network in "$@"; do
  run 0 "$launch" FARSIDE_SHM=0 FARSIDE_TRANSPORT="$network" cmake/program
  expect "^got 2, network $network"
done
run 0 "$launch" cmake/program
expect '^got 2, network none'

# The drop-in: linked, and then by each route under a program that knows nothing of farside.
run 0 "$launch" FARSIDE_STATS=1 cmake-c/mpi_program
expect '^farside:.* windows=1'
run 0 cc "$here/mpi_program.c" -Wl,--as-needed "${flags[@]}" -o mpi_program
for route in pmpi osc; do
  [[ $route == pmpi || -e $libdir/farside/mca_osc_farside.so ]] || continue
  run 0 "$launch" FARSIDE_STATS=1 "$prefix/bin/farside-run" --route $route ./mpi_program
  expect '^farside:.* windows=1'
done
