"""Servers as Kubernetes runs them: set up by variables, and named by a DNS that follows the pods late."""

import os
import shlex
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from tests.harness.cluster import Server

ROOT = Path(__file__).resolve().parents[2]
DOMAIN = "zk.test"
_TYPE_A, _ANSWER, _NO_SUCH_NAME = 1, 0x8580, 3


class Dns:
    """Answers from `records`, and not at all while `silent`."""

    def __init__(self, host):
        self.host = host
        self.records = {}
        self.silent = False
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((host, 53))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._socket.sendto(b"", (self.host, 53))
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            if not self.silent:
                self._socket.sendto(self._reply(received[0]), received[1])

    def _reply(self, query):
        labels, offset = [], 12
        while size := query[offset]:
            labels.append(query[offset + 1 : offset + 1 + size].decode())
            offset += 1 + size
        address = self.records.get(".".join(labels))
        record = b""
        if address and struct.unpack_from(">H", query, offset + 1) == (_TYPE_A,):
            record = struct.pack(">HHHIH", 0xC00C, _TYPE_A, 1, 0, 4) + socket.inet_aton(address)
        head = struct.pack(">5H", _ANSWER if address else _ANSWER | _NO_SUCH_NAME, 1, bool(record), 0, 0)
        return query[:2] + head + query[12 : offset + 5] + record


class Pod(Server):
    """One of a StatefulSet of three. Its data folders outlast it, and its /conf does not."""

    def __init__(self, ordinal, folder, node, dns):
        self.id, self.kind, self.port = ordinal + 1, "pod", 2181
        self.name = f"zk-{ordinal}.{DOMAIN}"
        self.node = node
        self.folder = folder / f"zk-{ordinal}"
        self.log_file = self.folder / "server.log"
        self.process, self.paused = None, False
        (self.folder / "conf").mkdir(parents=True)
        # The server sees these in a mount namespace of its own, so it asks no other name server.
        etc = {
            "resolv.conf": f"nameserver {dns.host}\n",
            "nsswitch.conf": "hosts: files dns\npasswd: files\n",
        }
        for name, text in etc.items():
            (self.folder / name).write_text(text)
        self._mounts = "".join(f"mount --bind {shlex.quote(str(self.folder / n))} /etc/{n} && " for n in etc)
        self._environ = {
            "PATH": f"{ROOT}/bin:{os.environ['PATH']}",
            "ZKPY_PYTHON": sys.executable,
            "HOSTNAME": f"zk-{ordinal}",
            "ZOO_CONF_DIR": f"{self.folder}/conf",
            "ZOO_DATA_DIR": f"{self.folder}/data",
            "ZOO_DATA_LOG_DIR": f"{self.folder}/datalog",
            "ZOO_SERVERS": " ".join(f"server.{n + 1}=zk-{n}.{DOMAIN}:2888:3888;2181" for n in range(3)),
        }

    @property
    def host(self):
        return self.node.host

    def _command(self, line):
        return [*self.node.prefix, "unshare", "--mount", "sh", "-c", self._mounts + line]

    def start(self, **environ):
        (self.folder / "conf" / "zoo.cfg").unlink(missing_ok=True)
        command = self._command("export ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) && exec zkTool.sh server")
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, env=self._environ | environ, stdout=log, stderr=log)

    def execute(self, line):
        """As `kubectl exec`, which sees nothing that the start-up command has exported."""
        return subprocess.run(self._command(line), env=self._environ, capture_output=True, text=True)

    def ready(self):
        assert self.running, self.log_tail()
        try:
            return self.word("ruok") == "imok"
        except OSError:
            return False
