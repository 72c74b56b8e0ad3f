#!/bin/bash
# Runs each of farside-bench's OpenSHMEM patterns briefly, with validation.   shmem_test.sh LAUNCH BENCH
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"

mapfile -t patterns < <("$2" --api shmem --help | sed '1,/^Patterns:/d' | awk '{print $1}')
run 0 "$1" -n 3 SHMEM_VERSION=1 "$2" --api shmem --csv -c "${patterns[@]}" -m 4k:4k -i 2
expect '^farside .*OpenSHMEM' ',scattered_get,'
expect_lines ${#patterns[@]} ',shmem,.*,Pass$'
