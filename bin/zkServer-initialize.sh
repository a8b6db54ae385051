#!/usr/bin/env bash
# Makes a new server's folders: zkServer-initialize.sh [--configfile=FILE] [--myid=ID] [--force]

zk_script=$(realpath -- "${BASH_SOURCE[0]}") || exit 1
# shellcheck source=bin/zkEnv.sh
source "${zk_script%/*}/zkEnv.sh"
load_environment
exec_zkpy initialize "$@"
