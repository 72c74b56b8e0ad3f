#!/bin/bash
# Shows that a job whose ranks are all killed leaves nothing behind.   leftovers.sh COMMAND...
# The job gets a /dev/shm, a temporary folder and System V segments of its own to leave it in.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
  isolate=(unshare --mount --ipc)
  ((EUID == 0)) || isolate+=(--map-root-user)
  "${isolate[@]}" mount -t tmpfs none /dev/shm || exit 77
  exec "${isolate[@]}" "$0" --inside "$@"
fi
shift
mount -t tmpfs none /dev/shm
export TMPDIR=/dev/shm/tmp
mkdir $TMPDIR

output=$("$@")
echo "$output"
[[ $(grep -c dying <<<"$output") == 4 ]]
left=$(find /dev/shm -mindepth 1 ! -path $TMPDIR && tail -n +2 /proc/sysvipc/shm)
[[ -z $left ]] || { printf 'Left behind:\n%s\n' "$left"; exit 1; }
