#!/bin/bash
# subproject.sh BUILD_FOLDER: builds the checkout's last commit as a Meson subproject from a git URL,
# with both network back ends left out. It takes only the launcher from the build folder.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/../support/expect.sh"
launch=$(realpath "$1")/tests/support/launch
checkout=$(git -C "$here" rev-parse --show-toplevel)
cd "$scratch"

cp "$here/subproject/meson.build" "$here/program.cpp" .
mkdir subprojects
cat >subprojects/farside.wrap <<END
[wrap-git]
url = file://$checkout
revision = $(git -C "$checkout" rev-parse HEAD)

[provide]
dependency_names = farside
END

# The tests are configured, since they too must do without the back ends, but not built.
run 0 meson setup build --force-fallback-for=farside -Dbuildtype=plain -Dfarside:werror=true \
  -Dfarside:ofi=disabled -Dfarside:ucx=disabled -Dfarside:tests=enabled
run 0 ninja -C build -j "$(nproc)" program
run 0 "$launch" build/program
expect '^got 2, network none'
run failure "$launch" FARSIDE_SHM=0 FARSIDE_TRANSPORT=ucx build/program
expect '^error: .*asks for ucx, but farside was built without that back end'
