"""The steps that many scripted cluster tests share."""

from itertools import count

from tests.sim import model
from tests.sim.cluster import SimCluster
from tests.sim.disk import small_settings

# Keeps no log that its newest snapshot has replaced.
FORGETFUL = small_settings(log_budget_bytes=0, snap_retain_count=1)


def ensemble(voters=3, seed=0, **options):
    """A running cluster, its leader, and the others in the order in which they would win a tied election."""
    cluster = SimCluster(voters, seed, **options)
    cluster.start()
    cluster.settle()
    return cluster, cluster.leader, *reversed(cluster.others(cluster.leader))


def begin_create(client, path, padding=0):
    return client.send(model.Create(path, client.value(padding)))[0]


def log_alone(cluster, leader, *paths, padding=0):
    """Cuts the leader off, and has it log creates that cannot commit. Returns their calls."""
    client = cluster.client(leader)
    cluster.settle()
    cluster.isolate(leader)
    calls = []
    for path in paths:
        zxid = leader.last_synced
        calls.append(begin_create(client, path, padding))
        cluster.run_until(lambda zxid=zxid: leader.last_synced > zxid)
    return calls


def write_until(client, condition):
    for _ in range(500):
        if condition():
            return
        client.set("/", padding=300)
    raise AssertionError("500 writes have not brought it about")


def keep_writing(cluster, client, every_s):
    """Until the client vanishes. Returns a list, to which each call is added."""
    calls = []

    def write():
        if client.connected:
            calls.extend(client.send(model.SetData("/", client.value(100))))
        if client.active:
            cluster.timeline.after(every_s, write)

    write()
    return calls


def leave_behind(cluster, server, client):
    """Takes the server down until only a snapshot can bring it up to date. Needs FORGETFUL storage."""
    server.kill()
    oldest = {other: other.files("log.")[-1] for other in cluster.others(server)}
    write_until(client, lambda: all(path not in other.disk.paths() for other, path in oldest.items()))


def record(cluster, *kinds, sender):
    """Returns a list, to which each message of these kinds from that server is added as it is read."""
    messages = []

    def watch(sender_id, _, message):
        if sender_id == sender.id and type(message) in kinds:
            messages.append(message)

    cluster.network.watcher = watch
    return messages


def at_every_step(story, least=10):
    """Runs `story(interrupt)` again and again, stopping one event later each time.

    `interrupt(cluster, done)` runs the cluster up to this time's event. The last time, it gets to `done()`.
    """
    for steps in count():
        finished = False

        def interrupt(cluster, done, steps=steps):
            nonlocal finished
            events = count()
            cluster.run_until(lambda: done() or next(events) == steps)
            finished = done()

        story(interrupt)
        if finished:
            assert steps >= least, f"there were only {steps} steps to interrupt"
            return
