#!/usr/bin/env bash
# Starts, stops and asks about a zkpy server, as ZooKeeper's script of this name does.
# This part finds the config and the interpreter; the verbs are in zkpy/cli/script.py.
# There is no `set -eu`, because operators' environment files are not written for it.

zk_script=${BASH_SOURCE[0]}
while [[ -L $zk_script ]]; do
  zk_target=$(readlink "$zk_script")
  [[ $zk_target == /* ]] || zk_target=$(dirname "$zk_script")/$zk_target
  zk_script=$zk_target
done
ZKPY_HOME=$(CDPATH='' cd -P "$(dirname "$zk_script")/.." && pwd) || exit 1

if [[ $1 == --config && $# -ge 2 ]]; then
  ZOOCFGDIR=$2
  shift 2
fi
zk_verb=$1
zk_file=$2

case $zk_verb in
  start | start-foreground | stop | restart | status | version | print-cmd) ;;
  *)
    echo "Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|version|restart|status|print-cmd}" \
      "[<config-file>]" >&2
    exit 0 # as ZooKeeper's script does
    ;;
esac

if [[ -z $ZOOCFGDIR ]]; then
  ZOOCFGDIR=$ZKPY_HOME/conf
  for zk_folder in "$ZKPY_HOME/conf" "$ZKPY_HOME/etc/zookeeper" /etc/zookeeper /etc/zookeeper/conf; do
    if [[ -e $zk_folder/${zk_file:-${ZOOCFG:-zoo.cfg}} ]]; then
      ZOOCFGDIR=$zk_folder
      break
    fi
  done
fi

# These files often hold security flags, so one that cannot be run whole stops the script.
for zk_env in "$ZOOCFGDIR/zookeeper-env.sh" "$ZOOCFGDIR/java.env"; do
  [[ -e $zk_env || -L $zk_env ]] || continue
  if ! "$BASH" -O extglob -n "$zk_env"; then
    echo "Cannot run $zk_env, so its settings would be lost." >&2
    exit 1
  fi
  # Windows line ends would become part of each value.
  zk_code=$(<"$zk_env")
  if [[ $zk_code == *$'\r'* || $zk_code == $'\xef\xbb\xbf'* ]]; then
    echo "$zk_env has Windows line ends or a byte order mark; save it with LF and without the mark." >&2
    exit 1
  fi
  # shellcheck source=/dev/null
  source "$zk_env"
done

zk_file=${zk_file:-${ZOOCFG:-zoo.cfg}}
[[ $zk_file == */* ]] || zk_file=$ZOOCFGDIR/$zk_file
echo "Using config: $zk_file" >&2

if [[ -n $ZOO_DATADIR_AUTOCREATE_DISABLE ]]; then
  JVMFLAGS="$JVMFLAGS -Dzookeeper.datadir.autocreate=false"
fi
ZOO_LOG_DIR=${ZOO_LOG_DIR:-$ZKPY_HOME/logs}
export SERVER_JVMFLAGS JVMFLAGS CLIENT_JVMFLAGS ZOOPIDFILE ZOO_LOG_DIR

# shellcheck source=bin/venv.sh
source "$ZKPY_HOME/bin/venv.sh"
use_venv || exit 1

if [[ $zk_verb != start-foreground ]]; then
  exec "$ZKPY_PYTHON" -P -m zkpy.cli.script "$zk_verb" "$zk_file"
elif [[ -z $ZOO_NOEXEC ]]; then
  exec "$ZKPY_PYTHON" -P -m zkpy server -- "$zk_file"
else
  "$ZKPY_PYTHON" -P -m zkpy server -- "$zk_file"
fi
