#!/usr/bin/env bash
# Removes old snapshots and logs: zkCleanup.sh -n COUNT. It is safe beside a running server.

zk_script=$(realpath -- "${BASH_SOURCE[0]}") || exit 1
# shellcheck source=bin/zkEnv.sh
source "${zk_script%/*}/zkEnv.sh"
load_environment
exec_zkpy cleanup "$@"
