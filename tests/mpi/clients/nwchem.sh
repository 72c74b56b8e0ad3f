#!/bin/bash
# An SCF energy of water.   nwchem.sh COMMAND...   where COMMAND ends with NWChem itself.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cat >"$folder/water.nw" <<END
start water
permanent_dir $folder
scratch_dir $folder
geometry units angstrom
  O 0  0      0.1173
  H 0  0.7572 -0.4692
  H 0 -0.7572 -0.4692
end
basis spherical
  * library cc-pvdz
end
task scf energy
END
"$@" "$folder/water.nw" >"$folder/out" || { status=$?; tail -40 "$folder/out"; exit $status; }
# The same job gives this on Open MPI's own one-sided layer.
grep 'Total SCF energy = *-76.026772' "$folder/out" || { tail -40 "$folder/out"; false; }
