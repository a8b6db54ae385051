"""What the tests of peers' logins share."""

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.system.membership import Writers
from tests.system.trees import assert_kept, create_all

SECRET, NEW_SECRET = "the-first-shared-s3cret", "the-second-shared-s3cret"


def restart(server, changes):
    if server.running:
        server.stop()
    server.config |= changes
    server.start()


def roll(connect, cluster, *steps):
    """Takes each step on each server in turn, under write load. Every server must rejoin each time."""
    with Writers(connect, cluster, count=2) as writers:
        for step in steps:
            for server in cluster.servers:
                restart(server, step(server) if callable(step) else step)
                server.wait_until_serving()
                writers.wait_for_more()
    writers.check(cluster.servers)
    assert not any("Turning away" in server.log() for server in cluster.servers)


def wait_for_line(servers, text):
    wait_for(lambda: any(text in server.log() for server in servers), f"a log line with: {text}")


def assert_shut_out(cluster, server, changes, reason):
    """With these changes it gets no data, and the others say why and carry on."""
    others = [other for other in cluster.servers if other is not server]
    before = server.config.copy()
    server.stop()
    seen = [other.log().count(reason) for other in others]
    server.log_file.unlink()
    restart(server, changes)
    for other, count in zip(others, seen, strict=True):
        wait_for(lambda: other.log().count(reason) > count, f"{other} to say: {reason}")  # noqa: B023
    assert_kept_from(server, cluster.leader())
    server.kill()
    server.config = before
    server.start()


def assert_kept_from(server, leader):
    with leader.client() as client:
        client.ok(protocol.set_data("/", "private"))
    assert server.running and server.mode() is None
    assert "Following" not in server.log() and "Leading" not in server.log()


def assert_whole(cluster):
    cluster.start()
    assert_kept(cluster.servers, create_all(cluster.leader(), ["/whole"]))


def assert_nothing_shown(cluster, *secrets):
    for server in cluster.servers:
        shown = server.log() + "".join(server.word(word) for word in ("conf", "envi", "mntr", "stat"))
        assert not any(secret in shown for secret in secrets)
