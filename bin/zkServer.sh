#!/usr/bin/env bash
# Starts, stops and asks about a zkpy server, as ZooKeeper's script of this name does.
# The verbs are in zkpy/cli/script.py.

zk_script=$(realpath -- "${BASH_SOURCE[0]}") || exit 1
# shellcheck source=bin/zkEnv.sh
source "${zk_script%/*}/zkEnv.sh"
zk_verb=$1

case $zk_verb in
  start | start-foreground | stop | restart | status | version | print-cmd) ;;
  *)
    echo "Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|version|restart|status|print-cmd}" \
      "[<config-file>]" >&2
    exit 0 # as ZooKeeper's script does
    ;;
esac

load_environment "$2"
echo "Using config: ${ZKPY_ZOO_CFG:-none, so the ZOO_* variables or the defaults}" >&2

if [[ $zk_verb != start-foreground ]]; then
  exec_zkpy script "$zk_verb"
elif [[ -z $ZOO_NOEXEC ]]; then
  exec_zkpy server ${ZKPY_ZOO_CFG:+-- "$ZKPY_ZOO_CFG"}
else
  (exec_zkpy server ${ZKPY_ZOO_CFG:+-- "$ZKPY_ZOO_CFG"})
fi
