"""Hosts in network namespaces, joined by a bridge and parted by nftables.

    with Network(3) as network, network.cluster(folder) as cluster:
        network.isolate(cluster.leader())

Nothing touches the machine's own network or firewall. The namespaces have no names, so none can clash or be
left behind: each lasts only while this process holds it open or a process runs in it.
"""

import ctypes
import functools
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from tests.harness.cluster import ZKPY, Cluster

_CLONE_NEWNET = 0x40000000
_OWN_NAMESPACE = "/proc/thread-self/ns/net"
_SUBNET = "192.0.2"  # Reserved for examples, so no real machine has these addresses.
_CLIENTS_NUMBER = 200
_FIREWALL = """
table ip partitions {
    chain input { type filter hook input priority 0; }
}
"""


@functools.cache
def unavailable():
    """Why there can be no Network here, or None if there can."""
    if os.geteuid():
        return "network namespaces need root"
    if missing := [tool for tool in ("ip", "nft", "nsenter", "unshare") if not shutil.which(tool)]:
        return f"network namespaces need {' and '.join(missing)} on the PATH"
    trial = subprocess.run(["unshare", "--net", "nft", "list", "ruleset"], capture_output=True, text=True)
    return f"cannot use nftables in a network namespace: {trial.stderr.strip()}" if trial.returncode else None


def _libc(function, *arguments):
    # The os module has these calls only from Python 3.12 on.
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(code := ctypes.get_errno(), f"{function}: {os.strerror(code)}")


@contextmanager
def _coming_back():
    with open(_OWN_NAMESPACE, "rb") as home:
        try:
            yield
        finally:
            _libc("setns", home.fileno(), _CLONE_NEWNET)


class Namespace:
    def __init__(self):
        with _coming_back():
            _libc("unshare", _CLONE_NEWNET)
            self._descriptor = os.open(_OWN_NAMESPACE, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self.prefix = ["nsenter", f"--net={self.path}"]  # Put it before a command, which it execs.

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile are in the namespace."""
        with _coming_back():
            _libc("setns", self._descriptor, _CLONE_NEWNET)
            yield

    def ip(self, *commands):
        self._run(["ip", "-batch", "-"], commands)

    def nft(self, *commands):
        self._run(["nft", "--file", "-"], commands)

    def _run(self, command, lines):
        subprocess.run([*self.prefix, *command], input="\n".join(lines) + "\n", text=True, check=True)

    def close(self):
        os.close(self._descriptor)


class Host(Namespace):
    def __init__(self, number):
        super().__init__()
        self.number = number
        self.host = f"{_SUBNET}.{number}"

    def plug_into(self, switch):
        port = f"port{self.number}"
        switch.ip(
            f"link add name {port} type veth peer name eth0 netns {self.path}",
            f"link set dev {port} master switch up",
        )
        self.ip(f"address add {self.host}/24 dev eth0", "link set dev eth0 up", "link set dev lo up")
        self.nft(_FIREWALL)


class Network:
    """`size` hosts for servers, and one for clients, which the thread is in during the `with` block.

    The methods that part hosts take a Host or the Server that runs on it.
    """

    def __init__(self, size):
        self._size = size

    def __enter__(self):
        with ExitStack() as stack:
            switch = Namespace()
            stack.callback(switch.close)
            switch.ip("link add name switch type bridge", "link set dev switch up")
            self._by_address = {}
            for number in (*range(1, self._size + 1), _CLIENTS_NUMBER):
                host = Host(number)
                stack.callback(host.close)
                host.plug_into(switch)
                self._by_address[host.host] = host
            *self.hosts, self.clients = self._by_address.values()
            stack.enter_context(self.clients.entered())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def places(self):
        """The arguments that put a Cluster's servers on the hosts."""
        return {"addresses": [h.host for h in self.hosts], "prefixes": [h.prefix for h in self.hosts]}

    def cluster(self, folder, kind=ZKPY, **options):
        """A Cluster with a server on each host, not yet started."""
        return Cluster(folder, self._size, kind, **self.places(), **options)

    def block(self, source, target, port=None):
        """Drops the packets that go one way: all, or those from or to one TCP port."""
        matches = [""] if port is None else [f"tcp dport {port}", f"tcp sport {port}"]
        rules = [f"add rule ip partitions input ip saddr {source.host} {match} drop" for match in matches]
        self._by_address[target.host].nft(*rules)

    def partition(self, side, other_side, port=None):
        for one in side:
            for other in other_side:
                self.block(one, other, port)
                self.block(other, one, port)

    def isolate(self, server, port=None):
        """Cuts it off from the other servers. Clients still reach it."""
        self.partition([server], [host for host in self.hosts if host.host != server.host], port)

    def heal(self):
        for host in self._by_address.values():
            host.nft("flush chain ip partitions input")

    def renumber(self, host, number):
        """Gives a host another address, in place of the one that it has."""
        old, host.host = host.host, f"{_SUBNET}.{number}"
        self._by_address[host.host] = self._by_address.pop(old)
        host.ip(f"address delete {old}/24 dev eth0", f"address add {host.host}/24 dev eth0")
