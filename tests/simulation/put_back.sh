#!/bin/bash
# Puts defects that farside once had back into a copy of its source, one at a time, and fails unless
# the simulator finds each.
#
#   put_back.sh FOLDER      the copy and its build go there
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
mkdir -p "$1/source"
copy=$(realpath "$1/source") build=$(realpath "$1")/build

git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$copy" -x --touch
"$copy/scripts/configure" "$build" -Dbuildtype=plain -Dtests=enabled -Dcpp_args=-O1 -Dunity_size=20

# defect WHAT FILE SED_COMMAND VERDICT
defect() {
  local first found
  sed -i "$3" "$copy/$2"
  if cmp -s "$root/$2" "$copy/$2"; then
    echo "$1: $2 no longer has the code that prevents it" >&2
    return 1
  fi
  ninja -C "$build" -j "$(nproc)" --quiet tests/simulation/simulate
  cp "$root/$2" "$copy/$2"
  for ((first = 0; first < 3000; first += 50)); do
    if found=$(grep -m 1 "$4" <("$build/tests/simulation/simulate" faults $first 50)); then
      echo "$1: found by $found"
      return
    fi
  done
  echo "$1: not found" >&2
  return 1
}

defect "A fence passes at other ranks although data was lost" \
  src/sync/fence.cpp 's/barrier.break_for(lost);/(void)lost;/' 'a wrong value'
defect "A broken barrier reads the letters of an earlier pass" \
  src/team/barrier.cpp 's/if (breach_) /if (false) /; s/ lost != no_rank)$/ lost < no_rank)/' \
  'an error that no fault explains'
defect "A rank whose creation has failed never says that it is quiet" \
  src/runtime/process.cpp 's/window->close(); .*/(void)window;/' 'a hang'
