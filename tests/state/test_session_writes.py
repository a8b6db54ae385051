from tests.state.harness import PASSWORD, Client, create, exists, get_children, vector
from zkpy.state.txns import Failed, SessionClosed
from zkpy.state.watches import Notification
from zkpy.state.writes import AttachSession, CreateSession, ExpireSession
from zkpy.wire import codes, opcodes


def test_an_id_in_use_is_refused(server, client):
    assert isinstance(server.commit(client.caller, CreateSession(1, b"", 1, "")), Failed)


def test_attaching_moves_the_session(server, client):
    assert server.commit(client.caller, AttachSession(9, b"wrong", 2, "b")) == Failed(codes.SESSION_EXPIRED)
    client.ok(create("/a"))
    session = server.commit(client.caller, AttachSession(9, PASSWORD, 2, "b")).session
    assert (session.generation, session.server_id, session.timeout_ms) == (1, 2, 9)
    assert client.code(create("/b")) == client.code((opcodes.CLOSE_SESSION, b"")) == codes.SESSION_MOVED
    assert server.commit(client.caller, ExpireSession()) == SessionClosed(client.session_id, expired=True)
    assert server.commit(client.caller, ExpireSession()) == Failed(codes.SESSION_EXPIRED)
    assert client.code(create("/b")) == codes.SESSION_EXPIRED


def test_closing_deletes_the_ephemerals_first(server, client):
    other = Client(server)
    for write in (create("/d"), create("/d/a", flags=1), create("/d/b", flags=1), exists("/d/b", True)):
        client.ok(write)
    other.ok(create("/d/c", flags=1))
    client.ok((opcodes.CLOSE_SESSION, b""))
    assert [type(item) for item in server.news] == [Notification, SessionClosed]
    stat = other.stat("/d")
    assert (stat.cversion, stat.num_children, stat.pzxid) == (5, 1, server.state.zxid)
    assert other.ok(get_children("/d")) == vector(["c"])
    assert server.state.ephemeral_count == 1
