#!/bin/bash
# Checks every interleaving of a Spin model, and then that each of its broken variants is caught.
#
#   check.sh MODEL.pml
#
# A line " * BROKEN_NAME -> TEXT" in the model names a variant, which -DBROKEN_NAME selects, and
# a part of what the verifier has to say about it: of the assertion that fails, or a deadlock's
# "invalid end state". A line " * CASTS NAME..." names further variants, which must hold.
set -euo pipefail
model=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

verify() {
  spin "$@" -a "$model" >report || { cat report; exit 1; }
  cc -w -O0 -DSAFETY -DNOFAIR -o pan pan.c
  ./pan -n -w20 -m100000 >report
}

for cast in USUAL $(sed -n 's/^ \* CASTS //p' "$model"); do
  verify "-D$cast"
  if ! grep -q 'errors: 0' report || grep -Eq 'too small|not completed' report; then
    cat report
    exit 1
  fi
  echo "holds in$(grep -Eo ' [0-9.e+]+ states' report | head -1)"
done

variants=$(sed -n 's/^ \* \(BROKEN_[A-Z_]*\) *-> /\1 /p' "$model")
[[ -n $variants ]] || { echo "$1 names no broken variant"; exit 1; }
while read -r variant symptom; do
  verify "-D$variant"
  if ! grep '^pan:1:' report | grep -qF "$symptom"; then
    cat report
    echo "$variant was not caught with: $symptom"
    exit 1
  fi
  echo "$variant is caught: $symptom"
done <<<"$variants"
