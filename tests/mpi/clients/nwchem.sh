#!/bin/bash
# An SCF energy of water.   nwchem.sh COMMAND...   where COMMAND ends with NWChem itself.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
cat >water.nw <<END
start water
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
"$@" water.nw >water.out || { status=$?; tail -40 water.out; exit $status; }
# The same job gives this on Open MPI's own one-sided layer.
grep 'Total SCF energy = *-76.026772' water.out || { tail -40 water.out; false; }
