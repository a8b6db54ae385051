"""Two-phase commit. Votes and the outcome are znodes, so a process that restarts finds them again.

python two_phase_commit.py HOSTS coordinate TRANSACTION SECONDS SITE...
python two_phase_commit.py HOSTS vote TRANSACTION SITE commit|abort
"""

import queue
import sys
import threading
from contextlib import suppress

from kazoo.client import KazooClient
from kazoo.exceptions import NodeExistsError


def write_once(zk, path, word):
    """The first word written stands, so neither a vote nor an outcome can be taken back."""
    with suppress(NodeExistsError):
        zk.retry(zk.create, path, word.encode(), makepath=True)


def coordinate(zk, root, seconds, *sites):
    """Commit if every site votes for it in time; otherwise abort."""
    votes = {}
    decided = threading.Event()

    def count(site):
        @zk.DataWatch(f"{root}/votes/{site}")
        def on_vote(data, stat):
            votes[site] = data
            if data == b"abort" or unanimous():
                decided.set()

    def unanimous():
        return all(votes.get(site) == b"commit" for site in sites)

    for site in sites:
        count(site)
    decided.wait(float(seconds))
    write_once(zk, f"{root}/outcome", "commit" if unanimous() else "abort")


def vote(zk, root, site, word):
    write_once(zk, f"{root}/votes/{site}", word)


def wait_for_outcome(zk, root):
    seen = queue.Queue()
    zk.DataWatch(f"{root}/outcome", lambda data, stat: seen.put(data))
    while not (outcome := seen.get()):
        pass
    return outcome.decode()


if __name__ == "__main__":
    hosts, role, transaction, *arguments = sys.argv[1:]
    root = f"/transactions/{transaction}"
    zk = KazooClient(hosts, command_retry={"max_tries": -1})
    zk.start()
    try:
        {"coordinate": coordinate, "vote": vote}[role](zk, root, *arguments)
        print(wait_for_outcome(zk, root))
    finally:
        zk.stop()
