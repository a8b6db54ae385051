# Sourced by the scripts in this folder, with ZKPY_HOME set to the checkout.
# shellcheck shell=bash

# use_venv [EXTRA]: set ZKPY_PYTHON to the interpreter of .venv, with zkpy and that extra installed.
# A ZKPY_PYTHON that is already set is used as it is.
use_venv() {
  [[ -n ${ZKPY_PYTHON:-} ]] && return
  ZKPY_PYTHON=$ZKPY_HOME/.venv/bin/python
  _venv_is_ready "${1:-}" || (_make_venv "${1:-}") >&2
}

# A stamp is written last and says what was installed from where. So a failed attempt, a changed
# dependency and a moved checkout all lead to another installation.
_venv_is_ready() {
  local stamp=$ZKPY_HOME/.venv/installed-${1:-server}
  [[ -x $ZKPY_PYTHON && -f $stamp && $(<"$stamp") == "$ZKPY_HOME $(<"$ZKPY_HOME/pyproject.toml")" ]]
}

_find_python() {
  local name candidate
  for name in python3 python3.13 python3.12 python3.11 python; do
    while IFS= read -r candidate; do
      if [[ $candidate != "$ZKPY_HOME"/.venv/* ]] &&
        "$candidate" -I -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        echo "$candidate"
        return
      fi
    done < <(type -ap "$name")
  done
  echo "zkpy needs Python 3.11 or later on the PATH, with its venv module (on Debian: python3-venv)." >&2
  return 1
}

_make_venv() {
  local extra=$1 venv=$ZKPY_HOME/.venv python stamp
  python=$(_find_python) || return
  # One installation at a time. The lock belongs to descriptor 9, so it ends with this subshell, however
  # that ends. Python takes it because flock(1) is not everywhere.
  exec 9<"$ZKPY_HOME/pyproject.toml"
  "$python" -I -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' || return
  _venv_is_ready "$extra" && return

  echo "Installing zkpy into $venv ..."
  if ! "$ZKPY_PYTHON" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    ! "$ZKPY_PYTHON" -I -m pip --version >/dev/null 2>&1; then
    "$python" -I -m venv --clear "$venv" || return
  fi
  if ! "$ZKPY_PYTHON" -I -m pip install --quiet --disable-pip-version-check \
    --editable "$ZKPY_HOME${extra:+[$extra]}"; then
    echo "Could not install zkpy's dependencies. Run the command again once pip can fetch them."
    return 1
  fi
  for stamp in server $extra; do
    echo "$ZKPY_HOME $(<"$ZKPY_HOME/pyproject.toml")" >"$venv/installed-$stamp" || return
  done
}
