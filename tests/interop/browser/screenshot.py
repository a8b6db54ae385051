"""Makes docs/inspector.png from a real ensemble under load.

`python -m tests.interop.browser.screenshot FOLDER` also saves every view there: light, dark and narrow.
"""

import json
import math
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from kazoo.client import KazooClient

from tests.harness import bulk, protocol
from tests.harness.cluster import Cluster
from tests.harness.waiting import wait_for
from tests.interop.browser.chromium import chromium, page_url

PICTURE = Path(__file__).resolve().parents[3] / "docs" / "inspector.png"
PLOTTED_MS = 31_000
SETTINGS = {
    "pool": {"min": 4, "max": 32},
    "currency": "EUR",
    "retries": [1, 5, 30],
    "ledger": 9007199254740993,
}
VIEWS = {
    "ensemble": "ensemble",
    "tree": "tree?path=/services/billing",
    "locks": "locks",
    "sessions": "sessions",
}


def populate(cluster, stack):
    with cluster.leader().client() as client:
        bulk.create_all(client, ["/services", "/services/billing", "/jobs", "/load"])
        bulk.create_all(client, [f"/jobs/job-{number:010}" for number in range(12_480)], bytes(180))
        client.ok(protocol.set_data("/services/billing", json.dumps(SETTINGS).encode()))
        client.ok(protocol.CLOSE_SESSION)
    for number in range(9):
        worker = KazooClient(cluster.servers[number % 3].hosts)
        worker.start()
        stack.callback(worker.stop)
        name = f"billing-{number + 1}"
        worker.create(f"/services/billing/{name}", b"10.0.4.%d:8443" % (20 + number), ephemeral=True)
        for job in range(14 * number + 5):
            worker.exists_async(f"/jobs/job-{job:010}", watch=lambda _: None)
        kinds = {
            "/elections/scheduler": worker.Lock,
            "/locks/schema": worker.WriteLock if number == 7 else worker.ReadLock,
            "/locks/exports": lambda path, name, worker=worker: worker.Semaphore(path, name, max_leases=2),
        }
        path, kind = list(kinds.items())[number % 3]
        lock = kind(path, name)
        threading.Thread(target=contend, args=(lock,), daemon=True).start()
        wait_for(lambda lock=lock: lock.assured_path, "a contender")


def contend(lock):
    try:
        lock.acquire()
    except Exception:
        return  # Its client stops while it waits.


def load(server, stopping):
    with server.client() as client:
        path = client.ok(protocol.create(f"/load/{server.id}"))
        while not stopping.wait(0.03):
            swell = 1 + 0.4 * math.sin(time.monotonic() / (2 + server.id) + server.id)
            client.pipeline([protocol.get_data(path)] * int(18 * (1 + server.id) * swell))
            client.pipeline([protocol.set_data(path, bytes(100))] * 3)


def save_views(page, server, folder):
    session = server.http("/ui/api/sessions?sort=watches").json()["sessions"][0]["id"]
    for look, scheme, width in (("light", "light", 1200), ("dark", "dark", 1200), ("narrow", "light", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 760})
        for name, view in (VIEWS | {"session": f"session?id={session}"}).items():
            page.goto(f"{page_url(server, token=False)}#{view}")
            page.wait_for_load_state()
            page.locator("main .card").first.wait_for()
            page.get_by_text("Loading…").first.wait_for(state="detached")
            page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)


def main(folder=None):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(stack.enter_context(tempfile.TemporaryDirectory()), 3))
        cluster.leader().kill()  # So that there is an election to show.
        cluster.leader()
        cluster.start()
        populate(cluster, stack)
        stopping = threading.Event()
        for server in cluster.servers:
            thread = threading.Thread(target=load, args=(server, stopping))
            thread.start()
            stack.callback(thread.join)
        stack.callback(stopping.set)
        browser = stack.enter_context(chromium())
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.on("pageerror", print)
        page.goto(page_url(cluster.servers[0]))
        page.wait_for_timeout(PLOTTED_MS)
        page.screenshot(path=PICTURE, full_page=True)
        if folder:
            save_views(page, cluster.servers[0], Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
