# Sourced by the zk*.sh scripts. It takes `--config FOLDER` off their arguments, runs the operator's
# environment files, names the zoo.cfg in ZKPY_ZOO_CFG, and defines `exec_zkpy`.
# There is no `set -eu`, because environment files are not written for it.
# shellcheck shell=bash

zk_bin=.
[[ ${BASH_SOURCE[0]} == */* ]] && zk_bin=${BASH_SOURCE[0]%/*}
ZKPY_HOME=$(CDPATH='' cd -P "$zk_bin/.." && pwd) || exit 1
zk_checkout=
[[ -e $zk_bin/venv.sh ]] && zk_checkout=yes # pip does not install that file

if [[ $1 == --config && $# -ge 2 ]]; then
  ZOOCFGDIR=$2
  shift 2
fi

# load_environment [FILE]
load_environment() {
  local zk_file=$1 zk_sought=${1:-${ZOOCFG:-zoo.cfg}} zk_folder zk_env zk_code
  [[ $zk_sought == */* ]] && zk_sought=zoo.cfg
  ZOOCFGDIR=${ZOOCFGDIR:-$ZOO_CONF_DIR}
  if [[ -z $ZOOCFGDIR ]]; then
    [[ -n $zk_checkout ]] && ZOOCFGDIR=$ZKPY_HOME/conf
    for zk_folder in "$ZKPY_HOME/conf" "$ZKPY_HOME/etc/zookeeper" /etc/zookeeper /etc/zookeeper/conf; do
      if [[ -e $zk_folder/$zk_sought ]]; then
        ZOOCFGDIR=$zk_folder
        break
      fi
    done
  fi

  # These files often hold security flags, so one that cannot be run whole stops the script.
  for zk_env in ${ZOOCFGDIR:+"$ZOOCFGDIR/zookeeper-env.sh" "$ZOOCFGDIR/java.env"}; do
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

  # With no folder and no name it stays empty, which means the settings of a plain `zkpy server`.
  ZKPY_ZOO_CFG=${zk_file:-${ZOOCFG:-${ZOOCFGDIR:+zoo.cfg}}}
  [[ -z $ZOOCFGDIR || $ZKPY_ZOO_CFG == */* ]] || ZKPY_ZOO_CFG=$ZOOCFGDIR/$ZKPY_ZOO_CFG

  if [[ -n $ZOO_DATADIR_AUTOCREATE_DISABLE ]]; then
    JVMFLAGS="$JVMFLAGS -Dzookeeper.datadir.autocreate=false"
  fi
  if [[ -n $zk_checkout ]]; then
    ZOO_LOG_DIR=${ZOO_LOG_DIR:-$ZKPY_HOME/logs}
  else
    ZOO_LOG_DIR=${ZOO_LOG_DIR:-${XDG_STATE_HOME:-$(echo ~)/.local/state}/zkpy}
  fi
  export ZKPY_ZOO_CFG SERVER_JVMFLAGS JVMFLAGS CLIENT_JVMFLAGS ZOOPIDFILE ZOO_LOG_DIR
}

exec_zkpy() {
  if [[ -z $ZKPY_PYTHON ]]; then
    [[ -n $zk_checkout ]] || exec "$zk_bin/zkpy" "$@" # which pip has put beside this file
    # shellcheck source=bin/venv.sh
    source "$zk_bin/venv.sh"
    use_venv || exit 1
  fi
  # -P keeps modules in the working folder from standing in for ours.
  exec "$ZKPY_PYTHON" -P -m zkpy "$@"
}
