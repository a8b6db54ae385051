"""Group membership. A member is an ephemeral znode, so it goes when its process does.

python group.py HOSTS create GROUP
python group.py HOSTS join GROUP MEMBER
python group.py HOSTS list GROUP
python group.py HOSTS delete GROUP
"""

import sys
import threading

from kazoo.client import KazooClient


def create(zk, group):
    zk.create(f"/{group}")


def join(zk, group, member):
    zk.create(f"/{group}/{member}", ephemeral=True)
    print(f"{member} has joined {group}", flush=True)
    threading.Event().wait()  # The member's work goes here.


def list_members(zk, group):
    for member in sorted(zk.get_children(f"/{group}")):
        print(member)


def delete(zk, group):
    zk.delete(f"/{group}", recursive=True)


if __name__ == "__main__":
    hosts, command, *names = sys.argv[1:]
    zk = KazooClient(hosts, timeout=4)  # How long a dead member stays on the list.
    zk.start()
    try:
        {"create": create, "join": join, "list": list_members, "delete": delete}[command](zk, *names)
    finally:
        zk.stop()
