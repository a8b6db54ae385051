#!/usr/bin/env bash
# Runs any zkpy command with the zoo.cfg and the environment files that zkServer.sh would use.

zk_script=$(realpath -- "${BASH_SOURCE[0]}") || exit 1
# shellcheck source=bin/zkEnv.sh
source "${zk_script%/*}/zkEnv.sh"
load_environment
exec_zkpy "$@"
