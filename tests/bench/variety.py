"""Loads that nobody tuned to, on none of which zkpy may be slower."""

from tests.bench import clients, report, turns
from tests.bench.turns import Load

COMPARES = True
TURN_S = 1
# Apache purges nothing by default, so large writes are counted out and briefly warmed, to spare the disk.
BRIEF = {"warm_up_at_most_s": 3}

# Those that leave a large tree or log behind come last.
PLAIN = {
    "one-key": Load("One key, 2:1 mix", "-k 1 -c 16 -d 64 -w 33"),
    "empty-reads": Load("Reads of 0 B", "-b 0 -c 16 -d 64"),
    "empty-writes": Load("Writes of 0 B", "-b 0 -c 16 -d 64 -w 100"),
    "deep": Load("Paths 50 deep, 2:1 mix", "-l 48 -c 16 -d 64 -w 33"),
    "digest": Load("Digest ACLs, 2:1 mix", "-a -c 16 -d 64 -w 33"),
    "recursive": Load("Writes under 16 recursive watches", "-r -c 16 -d 16 -w 100"),
    "ephemerals": Load("Ephemeral creates", "-o create -e -c 16 -d 64 -n 30000"),
    "deletes": Load("Deletes", "-o delete -c 16 -d 64 -n 30000"),
    "connections": Load("5,000 blocking clients, 10% writes", "-c 5000 -w 10"),
    "kazoo": Load("4 blocking kazoo clients, 10% writes", "-c 4 -d 1 -w 10", client=clients.kazoo),
    "java": Load("16 blocking Java clients, 10% writes", "-c 16 -d 1 -w 10", client=clients.java),
    "java-async": Load("4 asynchronous Java clients, 2:1 mix", "-c 4 -d 64 -w 33", client=clients.java),
    "10kb-reads": Load("Reads of 10 KB", "-b 10000 -k 100 -c 16 -d 8"),
    "100kb-reads": Load("Reads of 100 KB", "-b 100000 -k 20 -c 16"),
    "1mb-reads": Load("Reads of 1 MB", "-b 1000000 -k 4 -c 8"),
    "many-keys": Load("100,000 keys, 2:1 mix", "-k 100000 -c 16 -d 64 -w 33"),
    "10kb-writes": Load("Writes of 10 KB", "-b 10000 -k 100 -c 16 -d 8 -w 100 -n 15000", **BRIEF),
    "100kb-writes": Load("Writes of 100 KB", "-b 100000 -k 20 -c 16 -w 100 -n 2000", **BRIEF),
    "1mb-writes": Load("Writes of 1 MB", "-b 1000000 -k 4 -c 8 -w 100 -n 200", **BRIEF),
}
TLS = {
    "tls-mix": Load("TLS, pipelined 2:1 mix", "-c 16 -d 64 -w 33"),
    "tls-blocking": Load("TLS, 64 blocking clients, 10% writes", "-c 64 -w 10"),
}
FIVE_VOTERS = {
    "five-mix": Load("Pipelined 2:1 mix", "-c 20 -d 64 -w 33"),
    "five-blocking": Load("64 blocking clients, 10% writes", "-c 64 -w 10"),
}
ROWS = PLAIN | TLS | FIVE_VOTERS


def run(rows, options):
    sizes = [options.servers] if options.servers else [1, 3]
    # TLS ends at the server that a client talks to, so one size tells all.
    for group, size in [*((PLAIN, size) for size in sizes), (TLS, sizes[0]), (FIVE_VOTERS, 5)]:
        if loads := {name: load for name, load in group.items() if name in rows}:
            report.heading(f"Other loads with {report.servers(size)}{', over TLS' * (group is TLS)}")
            turns.compare("variety", loads, size, options.seconds or TURN_S, options, tls=group is TLS)
