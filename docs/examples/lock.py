"""A fair lock. It is held until you press Enter.

python lock.py HOSTS
"""

import sys
import threading
import uuid
from contextlib import contextmanager, suppress

from kazoo.client import KazooClient
from kazoo.exceptions import NoNodeError
from kazoo.retry import KazooRetry

PATH = "/lock"
# An expired session has lost its ticket, so that error is not retried.
retry = KazooRetry(max_tries=-1, max_delay=1, ignore_expire=False)


def take_ticket(zk, prefix):
    # If the reply to a create is lost, a second create would queue us behind our own forgotten ticket,
    # for ever. So look for it first, after a sync in case we are now on a server that lags.
    zk.sync(PATH)
    for name in zk.get_children(PATH):
        if name.startswith(prefix):
            return name
    return zk.create(f"{PATH}/{prefix}", ephemeral=True, sequence=True).rpartition("/")[2]


def is_my_turn(zk, ticket):
    """True, or False once the queue may have moved."""
    queue = sorted(zk.get_children(PATH), key=lambda name: name[-10:])
    place = queue.index(ticket)
    if place == 0:
        return True
    # Watching only the ticket ahead means that a release wakes one waiter, and not the herd.
    moved = threading.Event()
    with suppress(NoNodeError):
        zk.get(f"{PATH}/{queue[place - 1]}", watch=lambda event: moved.set())
        print("waiting", flush=True)
        moved.wait()  # Kazoo also calls a watcher when the connection is lost.
    return False


@contextmanager
def lock(zk):
    retry(zk.ensure_path, PATH)
    ticket = retry(take_ticket, zk, f"{uuid.uuid4().hex}-")
    try:
        while not retry(is_my_turn, zk, ticket):
            pass
        yield
    finally:
        with suppress(NoNodeError):
            retry(zk.delete, f"{PATH}/{ticket}")


if __name__ == "__main__":
    zk = KazooClient(sys.argv[1])
    zk.start()
    try:
        with lock(zk):
            print("locked", flush=True)
            sys.stdin.readline()
    finally:
        zk.stop()
