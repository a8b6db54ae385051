import pytest

from tests.state.harness import Client, Server, contents, create, delete, load, multi, set_acl, set_data
from zkpy.state import snapshot
from zkpy.wire import opcodes


@pytest.fixture
def chunks(server, client):
    client.ok(
        multi(
            *[
                create(f"/{number}", bytes(100_000), [(number, "world", "anyone")], number % 2)
                for number in range(9)
            ]
        )
    )
    return list(snapshot.dump(server.state))


def test_a_dump_is_of_the_state_at_the_call(server, client, chunks):
    before = contents(server.state)
    later = snapshot.dump(server.state)
    client.ok(set_data("/2"))
    client.ok((opcodes.CLOSE_SESSION, b""))
    assert contents(load(later, server.rules)) == before != contents(server.state)


def test_dumps_that_overlap_every_kind_of_change_leave_nothing_behind(server, client, chunks):
    client.ok(create("/a"))
    dumps, acl = [], [(31, "world", "anyone"), (1, "ip", "10.0.0.1")]
    changes = set_acl("/a", acl), delete("/a"), create("/a"), create("/a/b"), set_data("/a"), set_data("/a")
    for change in changes:
        dumps.append((contents(server.state), snapshot.dump(server.state)))
        client.ok(change)
    dumps.pop()  # Abandoned.
    for before, later in dumps:
        assert contents(load(later, server.rules)) == before
    assert not server.state.captures


def test_a_missing_chunk_is_noticed(server, chunks):
    assert len(chunks) > 4
    for index in range(len(chunks)):
        with pytest.raises(ValueError, match="snapshot"):
            load(chunks[:index] + chunks[index + 1 :], server.rules)


def test_damage_is_noticed(server, chunks):
    with pytest.raises(ValueError, match="digest"):
        load([*chunks[:-1], chunks[-1].replace(bytes(1000), b"x" * 1000, 1)], server.rules)
    with pytest.raises(ValueError, match="decoded"):
        load([*chunks[:-1], chunks[-1][:-1]], server.rules)


def test_the_digest_covers_every_part_of_a_znode():
    digests = set()
    writes = [
        create("/a"),
        create("/b"),
        create("/a", None),
        create("/a", b"x"),
        create("/a", b"y"),
        create("/a", flags=1),
        create("/a", acl=[(1, "world", "anyone")]),
        create("/a", opcode=opcodes.CREATE_CONTAINER),
        create("/a", flags=5, ttl_ms=1),
        create("/a", flags=5, ttl_ms=2),
    ]
    for write in writes:
        client = Client(Server(extended_types_enabled=True))
        client.ok(write)
        digests.add(client.server.state.digest)
    assert len(digests) == len(writes)
