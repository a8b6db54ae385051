"""The Java, C and Go client libraries, each through the same small program: a member.

A member joins /group, and says what it reads in /group, /config and /flag. It reads again only when a watch
fires, never because it has reconnected. It obeys `set VALUE`, `lock` and `unlock`, and closes its session
when its input ends.
"""

import pytest

from tests.interop.clients import toolchains

JAVA_CLIENTS = {
    "java-3.9": (toolchains.ZOOKEEPER, toolchains.LOGGER),
    "java-3.4": ("org.apache.zookeeper:zookeeper:3.4.14",),
}


@pytest.fixture(scope="module", params=[*JAVA_CLIENTS, "c"])
def member_with_two_apis(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "c":
        return toolchains.c(folder, "member.c")
    return [*toolchains.java(folder, "Member.java", *JAVA_CLIENTS[request.param]), "Member"]


@pytest.mark.parametrize("api", ["sync", "async"])
def test_library(member_with_two_apis, api, tell_story):
    tell_story([*member_with_two_apis, api])


def test_go_zookeeper(tmp_path, tell_story):
    tell_story(toolchains.go(tmp_path, "member.go"))


@pytest.fixture
def tell_story(ensemble, connect, launch):
    def tell_story(command):
        other = connect(ensemble)
        other.create("/group")
        other.create("/config", b"first")
        held = other.create("/lock/ticket-", ephemeral=True, sequence=True, makepath=True)

        a, b = members = [launch(*command, ensemble.hosts, name) for name in "ab"]
        for member in members:
            member.expect("members a b", "config first", "flag down")
        a.tell("set second")
        for member in members:
            member.expect("config second")
        for member in (b, a):
            member.tell("lock")
            member.expect("waiting")

        # Every connection is lost, and three of each member's four watches are met while it is away.
        for member in members:
            member.pause()
        ensemble.kill()
        ensemble.start()
        other.retry(other.sync, "/")
        other.set("/config", b"third")
        other.create("/group/c")
        other.create("/flag")
        for member in members:
            member.resume()
        for member in members:
            member.expect("members a b c", "config third", "flag up")

        # The fourth, on the ticket ahead, has been restored without firing.
        other.delete(held)
        b.expect("locked")
        b.tell("set fourth")
        a.expect("config fourth")
        assert "locked" not in a.lines
        b.tell("unlock")
        a.expect("locked")
        assert [member.lines.count("waiting") for member in members] == [1, 1]

        a.finish()
        b.expect("members b c")
        other.sync("/lock")
        assert other.get_children("/lock") == []

    return tell_story
