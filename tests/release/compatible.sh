#!/bin/bash
# compatible.sh BUILD_FOLDER NETWORK...: programs of release 1.0 keep working on this build.
#
# Its examples are built unchanged against this build. C programs are built against the release
# itself, which is then replaced by this build, as an upgrade would. It needs the git history.
set -euo pipefail
readonly release=fadfab6
here=$(dirname "$(realpath "$0")")
source "$here/../support/expect.sh"
build=$(realpath "$1")
networks=("${@:2}")
launch=$build/tests/support/launch
prefix=$scratch/prefix
cd "$scratch"
unset LD_LIBRARY_PATH

# install_from BUILD_FOLDER leaves nothing in the prefix but that build, and sets $libdir and $flags.
install_from() {
  rm -rf "$prefix" staged
  run 0 meson install -C "$1" --no-rebuild --destdir "$scratch/staged"
  mv "$(dirname "$(find staged -type d -name bin)")" "$prefix"
  local package
  package=$(find "$prefix" -name farside.pc)
  libdir=$(dirname "$(dirname "$package")")
  read -ra flags < <(pkg-config --cflags --libs "$package")
  flags+=("-Wl,-rpath,$libdir")
}

# on_every_path PROGRAM PATTERN runs it on four ranks, which must all load the prefix's library and
# take the path that is asked for.
on_every_path() {
  local network settings
  for network in none "${networks[@]}"; do
    settings=(FARSIDE_STATS=1)
    [[ $network == none ]] || settings+=(FARSIDE_PRETEND_NODES=2 "FARSIDE_TRANSPORT=$network")
    rm -f loaded.*
    run 0 timeout 120 "$launch" -n 4 "${settings[@]}" env LD_DEBUG=libs LD_DEBUG_OUTPUT=loaded "./$1"
    expect "$2"
    expect_lines 4 '^farside:.* windows='
    [[ $network == none ]] || expect '^farside:.* network_messages=[1-9]'
    run 0 grep -h 'calling init: .*farside' loaded.*
    expect_lines 4 "init: $libdir/libfarside\.so\.1$"
    [[ $network == none ]] || expect_lines 4 "init: $libdir/.*farside-$network\.so$"
  done
  echo "$1 works"
}

mkdir old
run 0 git -C "$here/../.." archive --output "$scratch/old.tar" $release
tar -xf old.tar -C old
run 0 old/scripts/configure old/build -Dbuildtype=plain -Dofi=disabled -Ducx=disabled \
  -Dtests=disabled -Dbenchmarks=false -Dexamples=false
run 0 ninja -C old/build -j "$(nproc)"

install_from old/build
run 0 cc -O2 old/examples/ring.c "${flags[@]}" -o old-ring
run 0 cc -O2 "$here/structs.c" "${flags[@]}" -o old-structs
run 0 cc -O2 old/tests/package/mpi_program.c -Wl,--no-as-needed -lfarside-mpi "${flags[@]}" -o old-mpi
run 0 "$launch" ./old-structs
expect '^headers 1\.0\.0, library 1\.0\.0$'
rm -rf old/build

install_from "$build"
version=$(pkg-config --modversion "$libdir/pkgconfig/farside.pc")
on_every_path old-ring '^ring: ok'
on_every_path old-structs "^headers 1\.0\.0, library $version$"
on_every_path old-mpi '^farside:.* windows=1'

for source in old/examples/*.{c,cpp}; do
  name=$(basename "${source%.*}")
  [[ $source == *.c ]] && compiler=(cc -std=c99) || compiler=(c++ -std=c++20)
  run 0 "${compiler[@]}" -O1 -Wall -Wextra -Werror "$source" "${flags[@]}" -o "$name"
  on_every_path "$name" "^$name: ok"
done
