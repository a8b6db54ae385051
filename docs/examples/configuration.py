"""A configuration service: one znode holds the settings, as JSON.

python configuration.py HOSTS watch
python configuration.py HOSTS set KEY VALUE
"""

import json
import sys
import threading

from kazoo.client import KazooClient
from kazoo.exceptions import BadVersionError
from kazoo.retry import ForceRetryError, KazooRetry

PATH = "/config"


def watch(zk):
    # A watch fires once. DataWatch sets it again after each change and each reconnection.
    @zk.DataWatch(PATH)
    def show(data, stat):
        print(data.decode() if data else "{}", flush=True)

    threading.Event().wait()


def update(zk, key, value):
    def attempt():
        zk.ensure_path(PATH)
        data, stat = zk.get(PATH)
        settings = json.loads(data or "{}") | {key: value}
        try:
            zk.set(PATH, json.dumps(settings, sort_keys=True).encode(), version=stat.version)
        except BadVersionError as error:
            raise ForceRetryError from error  # Someone wrote since we read: start from their settings.

    # This also retries after a lost connection. The write may have happened, but a second does no harm.
    KazooRetry(max_tries=-1, deadline=60)(attempt)


if __name__ == "__main__":
    hosts, command, *arguments = sys.argv[1:]
    zk = KazooClient(hosts)
    zk.start()
    try:
        {"watch": watch, "set": update}[command](zk, *arguments)
    finally:
        zk.stop()
