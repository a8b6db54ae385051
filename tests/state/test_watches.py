import pytest

from tests.state.harness import (
    OPEN,
    Client,
    add_watch,
    buf,
    create,
    delete,
    exists,
    get_children,
    get_data,
    i32,
    multi,
    set_acl,
    set_data,
    set_watches,
)
from zkpy.state import watches
from zkpy.wire import codes, opcodes

CHANGES = [
    set_data("/p"),
    create("/p/c"),
    set_data("/p/c"),
    create("/p/c/d"),
    delete("/p/c/d"),
    delete("/p/c"),
    set_acl("/p", OPEN),
    create("/pp"),
    delete("/p"),
    create("/p"),
]


@pytest.mark.parametrize(
    ("watch", "events"),
    [
        (get_data("/p", True), [(3, "/p")]),
        (exists("/p", True), [(3, "/p")]),
        (get_children("/p", True), [(4, "/p")]),
        (exists("/p/c", True), [(1, "/p/c")]),
        (get_data("/p/c", True), []),
        (add_watch("/p", 0), [(3, "/p"), (4, "/p"), (4, "/p"), (2, "/p"), (1, "/p")]),
        (
            add_watch("/p", 1),
            [
                (3, "/p"),
                (1, "/p/c"),
                (3, "/p/c"),
                (1, "/p/c/d"),
                (2, "/p/c/d"),
                (2, "/p/c"),
                (2, "/p"),
                (1, "/p"),
            ],
        ),
    ],
)
def test_what_each_watch_hears(client, watch, events):
    client.ok(create("/p"))
    client.call(watch)
    for change in CHANGES:
        client.ok(change)
    assert client.events() == events


def test_one_frame_per_event_with_the_znode_before_its_parent(server, client):
    client.ok(create("/p"))
    clients = [client, Client(server), Client(server)]
    for each in clients:
        for watch in (
            get_children("/", True),
            get_data("/p", True),
            get_children("/p", True),
            add_watch("/p", 0),
            add_watch("/", 1),
        ):
            each.ok(watch)
    client.ok(delete("/p"))
    assert client.heard[0].zxid == server.state.zxid
    assert [each.events() for each in clients] == [[(2, "/p"), (4, "/")]] * 3
    assert server.state.watch_count == 6
    for each in clients:
        server.state.watches.forget(each)
    assert server.state.watch_count == client.watch_bytes == 0
    assert not any(table.by_path or table.by_watcher for table in server.state.watches.tables)


def test_a_filtered_event_uses_up_its_watch(server, client):
    client.call(exists("/p", True))
    client.ok(create("/p", acl=[(30, "world", "anyone")]))
    assert (client.events(), server.state.watch_count) == ([], 0)


@pytest.mark.parametrize(("watch_type", "remaining"), [(1, 3), (2, 3), (3, 0), (4, 3), (5, 3)])
def test_removing(server, client, watch_type, remaining):
    for watch in (get_data("/", True), get_children("/", True), add_watch("/", 0), add_watch("/", 1)):
        client.ok(watch)
    body = buf("/") + i32(watch_type)
    assert [client.code((opcode, body)) for opcode in (17, 18, 17, 18)] == [0, 0, -121, -121]
    assert server.state.watch_count == remaining


def test_unknown_types_and_modes(client):
    assert client.code((opcodes.REMOVE_WATCHES, buf("/") + i32(6))) == client.code(add_watch("/", 2)) == -5
    assert client.ok(add_watch("/", 0)) == i32(0)


def test_catching_up(server, client):
    seen = client.call(create("/old")).zxid
    client.ok(create("/new"))
    watched = ["/old", "/new", "/gone"]
    client.ok(set_watches(seen, watched, watched, watched, ["/a"], ["/b"]))
    assert {event.zxid for event in client.heard} == {-1}
    assert client.events() == [(3, "/new"), (2, "/gone"), (1, "/old"), (1, "/new"), (4, "/new"), (2, "/gone")]
    assert [list(table.by_path) for table in server.state.watches.tables] == [
        [b"/old", b"/gone"],
        [b"/old"],
        [b"/a"],
        [b"/b"],
    ]
    assert client.code(set_watches(0, [], None, [])) == codes.MARSHALLING_ERROR


@pytest.mark.parametrize("spoilt", [None, [None, "/after"]])
def test_set_watches_takes_effect_up_to_a_null(server, client, spoilt):
    assert client.code(set_watches(0, ["/gone"], ["/before"], spoilt)) == codes.MARSHALLING_ERROR
    assert client.events() == [(watches.DELETED, "/gone")]
    assert list(server.state.watches.data.by_path) == [b"/before"]


def test_a_catch_up_event_is_always_utf8(client):
    client.ok(set_watches(0, [b"/\xff"], [], []))
    assert client.events() == [(watches.DELETED, "/\ufffd")]


def test_a_connection_cannot_pin_unbounded_memory(client):
    client.watch_bytes = watches.WATCH_BYTES_MAX - watches.WATCH_OVERHEAD_BYTES - 1
    client.ok(get_data("/", True))
    client.ok(exists("/", True))
    refused = (exists("/a", True), get_children("/", True), add_watch("/", 1), set_watches(0, [], ["/a"], []))
    assert {client.code(watch) for watch in refused} == {codes.QUOTA_EXCEEDED}
    client.ok(set_data("/"))
    client.ok(get_children("/", True))


def test_watches_on_long_paths_share_one_limit(server, client, monkeypatch):
    monkeypatch.setattr(watches, "LONG_PATHS_BYTES_MAX", 12_000)
    first, second, third = (f"/{letter * 5000}" for letter in "abc")
    assert [client.code(exists(path, True)) for path in (first, second, third, "/short")] == [
        *(codes.NO_NODE, codes.NO_NODE, codes.QUOTA_EXCEEDED, codes.NO_NODE)
    ]
    client.ok(create(first))
    assert client.code(exists(third, True)) == codes.NO_NODE


def test_deep_paths_need_no_recursion(server, client):
    client.ok(add_watch("/a", 1))
    client.ok(multi(*[create("/a" * depth) for depth in range(1, 1201)]))
    assert len(client.events()) == 1200
    assert client.ok((opcodes.GET_ALL_CHILDREN_NUMBER, buf("/a"))) == i32(1199)
