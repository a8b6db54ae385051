"""What running servers use, from /proc."""

import os
import re
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

TICKS_PER_S = os.sysconf("SC_CLK_TCK")
WINDOW_S = 0.15


def cpu_s(servers):
    return sum(_stat(Path(f"/proc/{server.pid}/stat"))[1] for server in servers if server.running)


def compiler_cpu_s(servers):
    """The time of the JVMs' just-in-time compiler threads."""
    total_s = 0
    for server in servers:
        for task in Path(f"/proc/{server.pid}/task").glob("*"):
            with suppress(FileNotFoundError, ProcessLookupError):  # threads come and go
                name, used_s = _stat(task / "stat")
                total_s += used_s if "CompilerThre" in name else 0
    return total_s


def resident_mb(server):
    return _status_mb(server, "VmRSS")


def descriptors(server):
    return len(os.listdir(f"/proc/{server.pid}/fd"))


def disk_mb(server):
    """What its data folder takes, space allocated ahead included."""
    blocks = 0
    for path in server.data_dir.rglob("*"):
        with suppress(FileNotFoundError):  # purged meanwhile
            blocks += path.stat().st_blocks
    return blocks * 512 / 2**20


def wait_until_idle(servers, at_most_s=10):
    """Let snapshots, collections and compilations end."""
    deadline = time.monotonic() + at_most_s
    while time.monotonic() < deadline:
        before_s = cpu_s(servers)
        time.sleep(WINDOW_S)
        if cpu_s(servers) - before_s < WINDOW_S / 10:
            return


@contextmanager
def memory_growth(servers):
    """Yields a dict that ends up with the peak growth of each server's resident memory, in MB."""

    def sample():
        # The kernel keeps the peak, but only while the process lives.
        for server in servers:
            if peak_mb := _peak_mb(server):
                growth_mb[server] = peak_mb - before_mb[server]

    def keep_sampling():
        while not ended.wait(0.05):
            sample()

    for server in servers:
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # The peak starts afresh.
    before_mb = {server: _peak_mb(server) for server in servers}
    growth_mb, ended = dict.fromkeys(servers, 0), threading.Event()
    sampler = threading.Thread(target=keep_sampling, daemon=True)
    sampler.start()
    try:
        yield growth_mb
    finally:
        ended.set()
        sampler.join()
        sample()


def _peak_mb(server):
    with suppress(FileNotFoundError, ProcessLookupError):
        return _status_mb(server, "VmHWM")


def _status_mb(server, field):
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())
    return found and int(found[1]) / 1024


def _stat(path):
    name, _, rest = path.read_text().rpartition(")")
    user_ticks, system_ticks = rest.split()[11:13]
    return name, (int(user_ticks) + int(system_ticks)) / TICKS_PER_S
