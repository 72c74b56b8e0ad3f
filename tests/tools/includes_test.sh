#!/bin/bash
# The check of the includes' direction finds each kind of fault.
set -euo pipefail
source "$(dirname "$0")/../support/expect.sh"
check=$(dirname "$0")/../../scripts/check-includes

write() { mkdir -p "$(dirname "$scratch/$1")" && echo "$2" >"$scratch/$1"; }
write src/core/low.hpp '#include <vector>'
write src/window/high.hpp '#include "core/low.hpp"'
run 0 "$check" "$scratch"

write src/core/up.cpp '#include "window/high.hpp"'
write src/c/client.cpp '#include "../window/high.hpp"'
write include/farside/leak.hpp '#include <rdma/fabric.h>'
write src/new/folder.cpp ''
write src/team/direct.cpp '#include <mpi.h>'
for concept in {1..14}; do write "src/sync/$concept.hpp" ''; done
run 1 "$check" "$scratch"
expect '^src/core/up.cpp:1: src/core may not' '^src/c/client.cpp:1: src/c may not' \
  '^include/farside/leak.hpp:1: only src/transport/ofi' '^src/new/folder.cpp: ' \
  '^src/team/direct.cpp:1: only src/bootstrap' '^src/sync: 14 concepts'
