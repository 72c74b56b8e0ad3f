#!/bin/bash
# Shows that wrong types fail to compile, readably.   misuse.sh INCLUDE_FOLDER SOURCE COMPILER...
set -euo pipefail
source=$2
compile=("${@:3}" -std=c++20 -fsyntax-only -I "$1" "$source")

"${compile[@]}"
errors=$("${compile[@]}" -DMISUSE 2>&1) && exit 1
mapfile -t messages < <(sed -n 's|.*; *// ||p' "$source")
((${#messages[@]} > 0))
for message in "${messages[@]}"; do
  grep -F "farside: $message" <<<"$errors" | grep error ||
    { printf '%s\nThe compiler did not say: %s\n' "$errors" "$message"; exit 1; }
done
