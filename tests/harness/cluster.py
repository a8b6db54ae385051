"""Real zkpy or Apache ZooKeeper processes, started as an operator would: from zoo.cfg and myid files."""

import atexit
import http.client
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tests.harness import apache
from tests.harness.client import Client, four_letter_word
from tests.harness.ports import Ports
from tests.harness.waiting import wait_for

ZKPY, APACHE = "zkpy", "apache"
DEFAULT_CONFIG = {"tickTime": 2000, "initLimit": 10, "syncLimit": 5, "4lw.commands.whitelist": "*"}
LOG_TAIL_LINES = 60
# Apache's AdminServer runs only if the config says "admin.enableServer": "true".
ADMIN_JARS = (
    "org.eclipse.jetty:jetty-servlet:9.4.58.v20250814",
    "com.fasterxml.jackson.core:jackson-databind:2.15.2",
)


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


def http_request(address, path, method="GET", headers=None, body=None, tls=None):
    """Goes through no proxy. `tls` is an SSLContext."""
    kind, options = (
        (http.client.HTTPSConnection, {"context": tls}) if tls else (http.client.HTTPConnection, {})
    )
    with closing(kind(*address, timeout=60, **options)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


class Server:
    """One server's folder and, while it runs, its process. Its attributes may be changed between starts."""

    def __init__(self, server_id, kind, folder, host, prefix, ports, config, flags):
        self.id = server_id
        self.kind = kind
        self.folder = folder
        self.host = host
        self.prefix = list(prefix)
        self.port, self.quorum_port, self.election_port = ports.take(), ports.take(), ports.take()
        self.admin_port = ports.take()
        self.flags = list(flags)
        self.zoo_cfg = folder / "zoo.cfg"
        self.log_file = folder / "server.log"
        self.config = {
            "dataDir": folder / "data",
            "clientPort": self.port,
            "clientPortAddress": host,
            "admin.serverAddress": host,
            "admin.serverPort": self.admin_port,
        } | config
        self.process = None
        self.paused = False

    def __repr__(self):
        return f"{self.kind} server {self.id} at {self.hosts}"

    @property
    def address(self):
        return self.host, self.port

    @property
    def hosts(self):
        return f"{self.host}:{self.port}"

    @property
    def data_dir(self):
        return Path(self.config["dataDir"])

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Launch the process. `wait_until_serving` waits for it."""
        if self.running:
            raise RuntimeError(f"{self} is running already")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir.mkdir(parents=True, exist_ok=True)
        myid, line = self.data_dir / "myid", f"{self.id}\n".encode()
        if not myid.exists() or myid.read_bytes() != line:  # A full disk may refuse the rewrite.
            myid.write_bytes(line)
        lines = [f"{key}={value}\n" for key, value in self.config.items() if value is not None]
        self.zoo_cfg.write_text("".join(lines))
        if self.kind == APACHE:
            command = apache.server_command(self.zoo_cfg, self.flags)
            if self.config.get("admin.enableServer") == "true":
                command[command.index("-cp") + 1] += f":{apache.classpath(*ADMIN_JARS)}"
        else:
            command = [sys.executable, "-m", "zkpy", "server", str(self.zoo_cfg)]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.prefix, *command],
                cwd=self.folder,
                env=os.environ | {"SERVER_JVMFLAGS": shlex.join(self.flags), "JVMFLAGS": ""},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        self.resume()
        return self.process.wait(30)

    def kill(self):
        if self.running:
            self.process.kill()
            self.process.wait()
        self.paused = False

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)
        self.paused = True

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.paused = False

    def word(self, word):
        return four_letter_word(self.address, word)

    @property
    def admin_address(self):
        return self.host, self.admin_port

    @property
    def token(self):
        return (self.data_dir / "zkpy-admin.token").read_text().strip()

    def http(self, path, method="GET", *, trusted=False, headers=None, **options):
        """A Response from the admin port. `trusted` sends the token."""
        login = {"Authorization": f"Bearer {self.token}"} if trusted else {}
        return http_request(self.admin_address, path, method, login | (headers or {}), **options)

    def command(self, name, **options):
        """The JSON of an AdminServer command."""
        return self.http(f"/commands/{name}", **options).json()

    def mode(self):
        """'standalone', 'leader' or 'follower'; None unless the server is serving."""
        if self.paused or not self.running:
            return None
        try:
            # Apache may never answer a connection that it accepted while starting.
            answer = four_letter_word(self.address, "srvr", timeout_s=2)
        except OSError:
            return None
        found = re.search(r"^Mode: (\S+)", answer, re.MULTILINE)
        return found and found[1]

    def wait_until_serving(self, timeout_s=60):
        def serving():
            if not self.running:
                raise AssertionError(f"{self} has exited:\n{self.log_tail()}")
            return self.mode()

        wait_for(serving, f"{self} to serve", timeout_s)

    def client(self, **options):
        return Client(self.address, **options)

    def log(self):
        """The output of all of this server's runs."""
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def log_tail(self):
        return "\n".join(self.log().splitlines()[-LOG_TAIL_LINES:])


class Cluster:
    """`size` servers under `folder`. As a context manager it starts them, and kills them at the end.

    `config` adds zoo.cfg keys (None drops a default one) and `flags` adds -D or JVM flags. `addresses` and
    `prefixes` give each server a host and the start of its command line, such as `ip netns exec NAME`.
    A prefix must exec the server, because signals go to the process that was started.
    """

    def __init__(self, folder, size=1, kind=ZKPY, *, config=None, flags=(), addresses=None, prefixes=None):
        self._ports = Ports()
        config = DEFAULT_CONFIG | (config or {})
        places = zip(addresses or ["127.0.0.1"] * size, prefixes or [()] * size, strict=True)
        root = Path(folder).resolve()
        self.servers = [
            Server(number, kind, root / f"{kind}{number}", host, prefix, self._ports, config, flags)
            for number, (host, prefix) in enumerate(places, start=1)
        ]
        if size > 1:
            members = {f"server.{s.id}": f"{s.host}:{s.quorum_port}:{s.election_port}" for s in self.servers}
            for server in self.servers:
                server.config |= members
        atexit.register(self.close)

    def __enter__(self):
        try:
            self.start()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, error_type, error, traceback):
        self.close()
        if error_type:
            print(self.logs(), file=sys.stderr)

    @property
    def hosts(self):
        """The connect string."""
        return ",".join(server.hosts for server in self.servers)

    def start(self):
        """Start every server that is down, and wait until all serve."""
        for server in self.servers:
            if not server.running:
                server.start()
        for server in self.servers:
            server.wait_until_serving()

    def stop(self):
        for server in self.servers:
            if server.running:
                server.stop()

    def kill(self):
        """Kill all at once, as a power cut would."""
        for server in self.servers:
            if server.running:
                server.process.kill()
        for server in self.servers:
            server.kill()

    def close(self):
        self.kill()
        self._ports.release()
        atexit.unregister(self.close)

    def leader(self, timeout_s=30):
        """Wait until exactly one server leads (or serves alone), and return it."""

        def sole_leader():
            leaders = [server for server in self.servers if server.mode() in ("leader", "standalone")]
            return len(leaders) == 1 and leaders[0]

        return wait_for(sole_leader, "a leader", timeout_s)

    def followers(self):
        """The running servers other than the leader."""
        leader = self.leader()
        return [server for server in self.servers if server.running and server is not leader]

    def logs(self):
        return "\n".join(f"--- {server} ({server.log_file})\n{server.log_tail()}" for server in self.servers)
