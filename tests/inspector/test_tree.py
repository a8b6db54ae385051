import base64
import random

from tests.harness import protocol
from tests.harness.bulk import create_all
from tests.inspector.asking import HOSTILE_DATA, HOSTILE_NAME, ask, run, run_json


def test_pages_hold_every_child_once_and_in_order_while_children_change(server):
    paths = [f"/wide/{number:x}" for number in random.Random(1).sample(range(10**6), 6000)]
    with server.client() as client:
        create_all(client, ["/wide", *paths])
        assert [
            each["path"] for each in run_json(server, "tree", "/wide", "--limit", 0)["children"]
        ] == sorted(paths)
        listed, after = [], ""
        while after is not None:
            page = ask(server, "children", path="/wide", after=after, limit=1500)
            listed += [each["path"] for each in page["children"]]
            client.ok(protocol.delete(listed[-1]))
            after = page["next"]
    assert listed == sorted(paths)
    narrowed = ask(server, "children", path="/wide", prefix="ab")["children"]
    assert (
        [each["path"] for each in narrowed] == [each for each in listed if each.startswith("/wide/ab")] != []
    )


def test_search(server):
    def found(*arguments):
        answer = run_json(server, "find", *arguments)
        return [each["path"] for each in answer["matches"]], answer["more"]

    with server.client() as client:
        create_all(client, ["/s", "/s/Needle", "/s/Needle/x", "/s/a", "/s/a/needles", "/s2", "/s2/needle"])
        client.ok(protocol.set_data("/s/a", b"\xff HAY"))
        client.ok(protocol.create("/s/length", bytes(ord("!"))))  # Its length is no part of its data.
    assert found("NEEDLE", "/s") == (["/s/Needle", "/s/a/needles"], False)
    assert found("needle", "/s", "--limit", 1) == (["/s/Needle"], True)
    assert found("hay", "--data") == (["/s/a"], False)
    assert found("!", "/s", "--data") == ([], False)


def test_null_and_empty_data_differ(server):
    with server.client() as client:
        client.pipeline([protocol.create("/null", None), protocol.create("/empty", b"")])
    assert [ask(server, "znode", path=path)["data_base64"] for path in ("/null", "/empty")] == [None, ""]


def test_hostile_names_and_data_stay_text_at_a_terminal(server):
    path = f"/{HOSTILE_NAME}"
    with server.client() as client:
        client.ok(
            protocol.create(
                path, HOSTILE_DATA + b"\xff", acl=[(31, "world", "anyone"), (1, "digest", "\x1b[1m:h")]
            )
        )
        client.ok(protocol.create(f"{path}/lock-", HOSTILE_DATA, protocol.EPHEMERAL | protocol.SEQUENTIAL))
        assert base64.b64decode(run_json(server, "tree", path)["data_base64"]) == HOSTILE_DATA + b"\xff"
        for arguments in (
            ["tree", path],
            ["tree"],
            ["find", "img"],
            ["locks"],
            ["sessions", hex(client.session_id)],
        ):
            for form in ([], ["--json"]):
                text = run(server, "inspect", *arguments, *form)
                assert text.replace("\n", "").isprintable() and "\\u202egnp" in text
