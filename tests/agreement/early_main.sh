#!/bin/bash
# A job in which one rank returns from main early ends, and fails.
#
#   early_main.sh LAUNCH PROGRAM
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"

for language in c c++; do
  run failure timeout --verbose 60 "$1" -n 3 "$2" "$language"
  expect 'rank 1 returns'
  expect_lines 0 '^timeout: sending signal'
done
expect 'did it return early|barrier on a team of 3 at rank . failed: rank 1 '
