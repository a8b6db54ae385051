#!/usr/bin/env bash
# The shell, with the arguments of ZooKeeper's script of this name.

zk_script=$(realpath -- "${BASH_SOURCE[0]}") || exit 1
# shellcheck source=bin/zkEnv.sh
source "${zk_script%/*}/zkEnv.sh"
load_environment
exec_zkpy cli "$@"
