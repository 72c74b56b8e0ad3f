#!/bin/bash
# Runs COMMAND if this machine lets a user make containers, and otherwise reports a skip.
#
#   contained.sh COMMAND...
unshare -U --map-current-user -p -f --mount-proc true || exit 77
exec "$@"
