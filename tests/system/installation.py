"""A copy of bin/ and conf/ with free ports, and what its zkServer.sh says."""

import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STARTED = (0, "Starting zookeeper ... STARTED\n")
STOPPED = (0, "Stopping zookeeper ... STOPPED\n")
FAILED = (1, "Starting zookeeper ... FAILED TO START\n")
NOT_RUNNING = "Error contacting service. It is probably not running.\n"


class Installation:
    def __init__(self, folder, ports):
        self.home = folder / "zk home"
        for name in ("bin", "conf"):
            shutil.copytree(ROOT / name, self.home / name)
        self.ports = defaultdict(ports.take)
        for path in (self.home / "conf").glob("*.cfg"):
            text = re.sub(
                r"\b[238][018][89]\d\b", lambda port: str(self.ports[int(port[0])]), path.read_text()
            )
            path.write_text(text if "admin.serverPort" in text else f"{text}admin.serverPort=0\n")
        self.script = self.home / "bin" / "zkServer.sh"
        self.zoo_cfg = self.home / "conf" / "zoo.cfg"
        self.pid_file = self.home / "data" / "standalone" / "zookeeper_server.pid"
        self.address = "127.0.0.1", self.ports[2181]
        self.environ = {"PATH": os.environ["PATH"], "ZKPY_PYTHON": sys.executable}
        self.folder = folder

    def __call__(self, *arguments, **environ):
        """The exit status and stdout. Stderr is left in `errors`."""
        command = [self.script, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environ | environ, capture_output=True, text=True
        )
        self.errors = done.stderr
        return done.returncode, done.stdout

    def configure(self, line):
        self.zoo_cfg.write_text(f"{self.zoo_cfg.read_text()}{line}\n")

    def write_pid(self, pid):
        self.pid_file.parent.mkdir(parents=True, exist_ok=True)
        self.pid_file.write_text(str(pid))
