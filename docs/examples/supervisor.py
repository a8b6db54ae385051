"""A supervisor that keeps each job on a live worker, and moves it when that worker dies.

python supervisor.py HOSTS supervise JOB...
python supervisor.py HOSTS work NAME
"""

import sys
import threading

from kazoo.client import KazooClient, KazooState


def supervise(zk, *jobs):
    def assign(workers):
        """The data of /jobs/JOB is the name of its worker."""
        owners = {job: zk.get(f"/jobs/{job}")[0].decode() for job in jobs}
        for job in jobs:
            if workers and owners[job] not in workers:
                owners[job] = min(sorted(workers), key=list(owners.values()).count)
                zk.set(f"/jobs/{job}", owners[job].encode())

    for job in jobs:
        zk.ensure_path(f"/jobs/{job}")
    zk.ChildrenWatch("/workers", lambda workers: zk.retry(assign, workers))


def work(zk, name):
    watched, running = set(), set()

    def follow(job):
        @zk.DataWatch(f"/jobs/{job}")
        def on_owner(owner, stat):
            if owner == name.encode() and job not in running:
                running.add(job)
                print(f"running {job}", flush=True)  # The job's work goes here.

    @zk.ChildrenWatch("/jobs")
    def on_jobs(jobs):
        for job in set(jobs) - watched:
            watched.add(job)
            follow(job)

    zk.create(f"/workers/{name}", ephemeral=True)


if __name__ == "__main__":
    hosts, role, *arguments = sys.argv[1:]
    # The timeout is how long a dead worker keeps its jobs.
    zk = KazooClient(hosts, timeout=4, command_retry={"max_tries": -1})
    zk.start()
    lost = threading.Event()
    zk.add_listener(lambda state: lost.set() if state == KazooState.LOST else None)
    zk.ensure_path("/workers")
    zk.ensure_path("/jobs")
    {"supervise": supervise, "work": work}[role](zk, *arguments)
    lost.wait()
    sys.exit("The session has expired, and with it any claim to a job.")
