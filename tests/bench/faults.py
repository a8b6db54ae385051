"""What each kind does about damaged files, a wiped replica, a full disk and silent connections."""

import errno
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial

from tests.bench import damage, report, servers, usage
from tests.bench.report import NAMES, figure
from tests.harness import greedy, protocol
from tests.harness.bystander import bystanders
from tests.harness.waiting import wait_for

COMPARES = True
WRITES = 200
PATIENCE_S = 20
PAIR_PATIENCE_S = 5  # For two servers to elect a leader, if they are going to.
LOG_FILE_MB = 64  # zkpy starts a new log file after this much; Apache does at each snapshot.
DISK_MB = 128
CONNECTIONS = 2000


class Ledger:
    """Acknowledged writes, to look for afterwards."""

    def __init__(self):
        self._written = {}

    def write(self, server):
        with server.client() as client:
            for _ in range(WRITES):
                path = f"/written-{len(self._written)}"
                client.ok(protocol.create(path, data := path.encode().ljust(100, b".")))
                self._written[path] = data

    def audit(self, *members):
        missing = set()
        for server in members:
            with server.client() as client:
                client.ok(protocol.sync("/"))
                replies = client.pipeline(map(protocol.get_data, self._written))
            for (path, data), reply in zip(self._written.items(), replies, strict=True):
                if reply.err or reply.value[0] != data:
                    missing.add(path)
        if missing:
            return f"**{len(missing)} of {len(self._written)} acknowledged writes missing**"
        return "nothing missing"


def _comes_true(condition, timeout_s=PATIENCE_S):
    with suppress(AssertionError):
        return wait_for(condition, "an outcome", timeout_s)


def _serves(server, timeout_s=PATIENCE_S):
    _comes_true(lambda: not server.running or server.mode(), timeout_s)
    return bool(server.mode())


def _write_error(server, value_bytes=100):
    """The error code of a write in a new session, or None if it gets no answer."""
    with suppress(OSError), server.client(timeout_s=5) as client:
        return client.call(protocol.set_data("/", bytes(value_bytes))).err


def _damaged(harm, size, kind, with_history=False):
    ledger = Ledger()
    with servers.unstarted(kind, size) as cluster:
        if with_history:
            _make_older_files(cluster, ledger)
        cluster.start()
        victim = (cluster.followers() or cluster.servers)[0]
        ledger.write(victim)
        usage.wait_until_idle(cluster.servers, at_most_s=1)
        victim.kill()
        files, old_log = harm(victim), victim.log()
        victim.start()
        if _serves(victim):
            return f"{'rejoins' if size > 1 else 'starts'}; {ledger.audit(victim)}"
        if victim.running:
            return f"runs, but does not serve within {PATIENCE_S} s"
        complaints = [line for line in victim.log().removeprefix(old_log).splitlines() if "INFO" not in line]
        named = any(file.name in line for file in files for line in complaints)
        return f"does not start, and {'names the' if named else 'names no'} file"


def _make_older_files(cluster, ledger):
    for server in cluster.servers:
        server.config["snapCount"] = WRITES // 2
    cluster.start()
    leader = cluster.leader()
    ledger.write(leader)
    with leader.client() as client:
        for value_bytes in [greedy.MEGABYTE] * (LOG_FILE_MB + 6) + [0]:
            client.ok(protocol.set_data("/", bytes(value_bytes)))
    ledger.write(leader)
    wait_for(lambda: all(map(damage.snapshots, cluster.servers)), "snapshots")
    usage.wait_until_idle(cluster.servers, at_most_s=2)
    cluster.stop()
    for server in cluster.servers:
        del server.config["snapCount"]


def _wiped_meets_lagging(kind):
    ledger = Ledger()
    with servers.running(kind, 3) as cluster:
        whole, (wiped, lagging) = cluster.leader(), cluster.followers()
        ledger.write(lagging)
        lagging.kill()
        ledger.write(wiped)
        cluster.kill()
        shutil.rmtree(wiped.data_dir)
        wiped.start()
        lagging.start()
        if _serves(lagging, PAIR_PATIENCE_S):
            first = f"the two serve, with {ledger.audit(lagging)}"
        else:
            first = f"the two still wait after {PAIR_PATIENCE_S} s"
        whole.start()
        serving = [server for server in cluster.servers if _serves(server)]
        audit = f", with {ledger.audit(*serving)}" if serving else ""
        return f"{first}; once the third is back, {len(serving)} serve{audit}"


def _full_disk(size, kind):
    if os.geteuid():
        return "skipped: mounting a small filesystem needs root"
    ledger = Ledger()
    with servers.unstarted(kind, size) as cluster, ExitStack() as stack:
        for server in cluster.servers:
            server.data_dir.mkdir(parents=True)
            mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", server.data_dir]
            if refusal := subprocess.run(mount, capture_output=True, text=True).stderr:
                return f"skipped: {refusal.splitlines()[0]}"
            stack.callback(subprocess.run, ["umount", server.data_dir], check=True)
        stack.enter_context(cluster)
        victim, entry = cluster.leader(), (cluster.followers() or cluster.servers)[0]
        ledger.write(entry)
        filler = _fill(victim.data_dir)
        # More than any space that a server has set aside.
        errors = {_write_error(entry, greedy.MEGABYTE // 2) for _ in range(2 * LOG_FILE_MB)}
        seen = [f"refuses writes with {code}" for code in errors if code]
        usage.wait_until_idle([server for server in cluster.servers if server.running], at_most_s=1)
        _comes_true(lambda: not victim.running or _write_error(victim) is not None, PAIR_PATIENCE_S)
        if _write_error(victim) is not None:
            seen.append(f"opens sessions and serves reads, with {ledger.audit(victim)}")
        else:
            seen.append("runs, but opens no session" if victim.running else "exits")
        if size > 1:
            carry_on = _comes_true(lambda: _write_error(entry) == 0)
            seen.append(f"the others take writes, with {ledger.audit(entry)}" if carry_on else "writes stop")
        filler.unlink()
        if "exits" not in seen:
            _comes_true(lambda: not victim.running or _write_error(victim) == 0)
            outcome = "stays down" if victim.running else "has exited"
            seen.append(f"given space, it {'takes writes' if _write_error(victim) == 0 else outcome}")
        return "; ".join(seen)


def _fill(folder):
    filler = folder / "filler"
    try:
        filler.write_bytes(bytes(DISK_MB << 20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    return filler


def _silent_connections(first_bytes, kind):
    with servers.running(kind, 3) as cluster:
        victim = cluster.followers()[0]
        with (
            bystanders([victim], pause_s=0.01, reads=True) as (bystander,),
            usage.memory_growth([victim]) as growth_mb,
            suppress(OSError),  # The server may be gone before the last one connects.
            greedy.idle_connections(victim, CONNECTIONS, first_bytes),
        ):
            time.sleep(2)
        growth = f"grows by {growth_mb[victim]:,.0f} MB"
        if not victim.running:
            return f"{growth} and exits"
        dropped = " and is dropped" if bystander.dropped else ""
        return f"{growth}; another client waits at most {figure(1000 * bystander.longest_gap_s)} ms{dropped}"


ROWS = {
    "tail": (
        "Standalone: 37 random bytes after the last log record",
        partial(_damaged, damage.bytes_after_the_last_record, 1),
    ),
    "between": (
        "Standalone: two flipped bytes where two log records meet",
        partial(_damaged, damage.bytes_between_two_records, 1),
    ),
    "older": (
        "Standalone: a flipped byte in every snapshot and older log",
        partial(_damaged, damage.byte_in_every_older_file, 1, with_history=True),
    ),
    "replica-newest": (
        "One replica: a flipped byte in the newest log",
        partial(_damaged, damage.byte_in_the_newest_log, 3),
    ),
    "replica-older": (
        "One replica: a flipped byte in every snapshot and older log",
        partial(_damaged, damage.byte_in_every_older_file, 3, with_history=True),
    ),
    "replica-cut": (
        "One replica: the newest log cut to nothing",
        partial(_damaged, damage.newest_log_cut_to_nothing, 3),
    ),
    "wiped": ("A wiped replica meets a lagging one", _wiped_meets_lagging),
    "full": ("Standalone: a full disk", partial(_full_disk, 1)),
    "leader-full": ("The leader's disk is full", partial(_full_disk, 3)),
    "silent": (f"{CONNECTIONS:,} connections that send nothing", partial(_silent_connections, b"")),
    "length-only": (
        f"{CONNECTIONS:,} connections that send only a length of 1 MB",
        partial(_silent_connections, protocol.int32(greedy.FRAME_BYTES_MAX)),
    ),
}


def run(rows, options):
    report.heading("Faults")
    report.table("Fault", *(NAMES[kind] for kind in options.kinds))
    for name in rows:
        title, observe = ROWS[name]
        report.row(title, *(observe(kind) for kind in options.kinds))
    report.paragraph(
        f"""Each fault meets new servers, three unless it says standalone. Files are damaged after `kill -9`.
        A disk is a tmpfs of {DISK_MB} MB that another file fills. `maxClientCnxns` is 0, as if the
        connections came from many addresses."""
    )
