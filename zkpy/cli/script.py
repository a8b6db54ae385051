"""The verbs of bin/zkServer.sh, with the outputs and exit codes that scripts expect of ZooKeeper's.

The shell script finds the config and the interpreter, and then runs `zkpy script VERB`.
"""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from zkpy.auth.credentials import check_credentials
from zkpy.cli import pidfile, probe
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config, load_folders
from zkpy.config.model import Config
from zkpy.text import printable
from zkpy.version import BUILT_ON, ZOOKEEPER_VERSION

START_LIMIT_S = 600
STOP_LIMIT_S = 60
POLL_S = 0.005


class Failed(Exception):
    """Ends a verb with exit status 1."""

    def __init__(self, outcome: str, cause: object = "") -> None:
        self.outcome = outcome  # for stdout, in ZooKeeper's words
        self.cause = str(cause)  # for stderr


def start(zoo_cfg: str | None) -> None:
    """Return once a standalone server serves, or a member answers: it cannot serve before its peers start."""
    print("Starting zookeeper ... ", end="", flush=True)
    try:
        config = _checked_config(zoo_cfg)
        pid_path = _pid_path(zoo_cfg)
        _refuse_if_running(pid_path)
        # Before anything is written: Apache ZooKeeper may be running on this port, with this pid file.
        if port := probe.taken_client_port(config):
            _refuse_if_running(pid_path)
            raise Failed("FAILED TO START", f"another process is using client port {port}")
        _launch(zoo_cfg, config, pid_path)
    except (ConfigError, OSError) as error:
        raise Failed("FAILED TO START", error) from None
    print("STARTED")


def stop(zoo_cfg: str | None) -> None:
    print("Stopping zookeeper ... ", end="", flush=True)
    try:
        print(printable(_stop(_pid_path(zoo_cfg))))
    except (ConfigError, OSError) as error:
        raise Failed("FAILED TO STOP", error) from None


def restart(zoo_cfg: str | None) -> None:
    try:
        probe.Probe(_checked_config(zoo_cfg))
    except ConfigError as error:
        raise Failed("Restarting zookeeper ... FAILED TO START; nothing was stopped", error) from None
    stop(zoo_cfg)
    start(zoo_cfg)


def status(zoo_cfg: str | None) -> None:
    not_running = "Error contacting service. It is probably not running."
    try:
        asker = probe.Probe(load_config(zoo_cfg, os.environ).config)
    except ConfigError as error:
        raise Failed(not_running, error) from None
    secure = "true" if asker.tls else "false"
    print(f"Client port found: {asker.port}. Client address: {asker.host}. Client SSL: {secure}.")
    reply = asker.ask("srvr", timeout_s=5)
    if asker.alert:
        advice = "name a certificate that it trusts with -Dzookeeper.ssl.keyStore.* in CLIENT_JVMFLAGS"
        raise Failed(not_running, f"The server refused the TLS handshake ({asker.alert}); {advice}")
    mode = _mode_line(reply)
    if not mode:
        reply += asker.ask("wait", timeout_s=5) if reply else ""
        raise Failed(not_running, "\n".join(f"The server says: {line}" for line in reply.splitlines()))
    print(mode)


def version(_zoo_cfg: str | None) -> None:
    print(f"Apache ZooKeeper, version {ZOOKEEPER_VERSION} {BUILT_ON}")


def print_cmd(zoo_cfg: str | None) -> None:
    print(shlex.join(_command(zoo_cfg)))


def _checked_config(zoo_cfg: str | None) -> Config:
    config, warnings = load_config(zoo_cfg, os.environ)
    check_credentials(config, warnings)
    return config


def _command(zoo_cfg: str | None, *options: str) -> list[str]:
    # -P keeps modules in the working folder from standing in for ours.
    command = [sys.executable, "-P", "-m", "zkpy", "server", *options]
    return [*command, os.path.abspath(zoo_cfg)] if zoo_cfg else command


def _pid_path(zoo_cfg: str | None) -> str:
    return os.environ.get("ZOOPIDFILE") or pidfile.usual_path(load_folders(zoo_cfg, os.environ)[0])


def _refuse_if_running(pid_path: str) -> None:
    if pid := pidfile.running_pid(pid_path):
        raise Failed(f"already running as process {pid}.")


def _launch(zoo_cfg: str | None, config: Config, pid_path: str) -> None:
    asker = probe.Probe(config)
    try:
        os.close(pidfile.open_for_writing(pid_path))
    except OSError as error:
        raise Failed("FAILED TO WRITE PID", error) from None
    user = os.environ.get("USER", "")
    out_path = Path(os.environ["ZOO_LOG_DIR"], f"zookeeper-{user}-server-{socket.gethostname()}.out")
    out_path.parent.mkdir(parents=True, exist_ok=True)
    # Appending keeps the last run's final words, and lets the servers of one machine share the file.
    with out_path.open("ab") as out:
        offset = out.tell()
        command = _command(zoo_cfg, f"--pid-file={pid_path}")
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
        )

    def answers() -> bool:
        reply = asker.ask("srvr", timeout_s=1)
        ready = _mode_line(reply) if config.standalone else reply
        # A server that does not trust our certificate can say no more than that.
        return bool(ready or asker.alert) and probe.listens_on(server.pid, asker.port)

    if not _wait_until(lambda: server.poll() is not None or answers(), START_LIMIT_S):
        cause = (
            f"process {server.pid} has not answered in {START_LIMIT_S} s and is left running; see {out_path}"
        )
        raise Failed("FAILED TO START", cause)
    if server.poll() is not None:
        _refuse_if_running(pid_path)
        _remove_pid_file(pid_path, server.pid)
        with out_path.open("rb") as written:
            written.seek(offset)
            last_lines = written.read().decode(errors="replace").splitlines()[-20:]
        heading = f"The server exited with status {server.returncode}. From {out_path}:"
        raise Failed("FAILED TO START", "\n".join([heading, *last_lines]))


def _stop(pid_path: str) -> str:
    if not os.path.exists(pid_path):
        return f"no zookeeper to stop (could not find file {pid_path})"
    pid = pidfile.running_pid(pid_path)
    if pid is None:
        recorded = pidfile.recorded_pid(pid_path)
        if recorded and pidfile.exists(recorded):
            return f"no zookeeper to stop (process {recorded} in {pid_path} is not this server; left alone)"
        _remove_pid_file(pid_path, recorded)
        return f"no zookeeper to stop (removed stale file {pid_path})"
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    if not _wait_until(lambda: pidfile.running_pid(pid_path) != pid, STOP_LIMIT_S):
        raise Failed("FAILED TO STOP", f"process {pid} is still running {STOP_LIMIT_S} s after SIGTERM")
    # It has exited. Its number goes when init collects it, which in some containers is never.
    _wait_until(lambda: not pidfile.exists(pid), limit_s=1)
    _remove_pid_file(pid_path, pid)
    return "STOPPED"


def _remove_pid_file(pid_path: str, pid: int | None) -> None:
    if pidfile.recorded_pid(pid_path) == pid:
        Path(pid_path).unlink(missing_ok=True)


def _mode_line(srvr_reply: str) -> str:
    return next((printable(line) for line in srvr_reply.splitlines() if line.startswith("Mode:")), "")


def _wait_until(condition: Callable[[], bool], limit_s: float) -> bool:
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_S)
    return True


VERBS = {verb.__name__.replace("_", "-"): verb for verb in (start, stop, restart, status, version, print_cmd)}


def main(verb: str, zoo_cfg: str | None) -> int:
    try:
        VERBS[verb](zoo_cfg)
    except Failed as failure:
        print(failure.outcome, flush=True)
        for line in failure.cause.splitlines():
            print(printable(line), file=sys.stderr)
        return 1
    return 0
