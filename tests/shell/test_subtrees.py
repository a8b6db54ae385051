import io

import pytest
from kazoo.security import make_acl

from tests.shell.running import cli
from zkpy.shell import requests
from zkpy.shell.output import Output
from zkpy.shell.security import Security
from zkpy.shell.shell import Settings, Shell


def run_while(hosts, line, opcode, number, meddle):
    """Run a command, and call `meddle` just before its `number`th run of requests with this opcode."""
    out, err = io.StringIO(), io.StringIO()
    shell = Shell(hosts, Settings(30_000, False, True, Security()), Output(out), Output(err))
    shell.prints_events = False
    shell.connect()
    ask_all, seen = shell.client.ask_all, []

    def meddling(many):
        many = list(many)
        seen.append(many[0].opcode)
        if seen[-1] == opcode and seen.count(opcode) == number:
            meddle()
        return ask_all(many)

    shell.client.ask_all = meddling
    shell.run_line(line)
    shell.leave()
    assert seen.count(opcode) >= number
    return out.getvalue(), err.getvalue(), shell.status


@pytest.fixture
def tree(client):
    for path in ("/t/a/x", "/t/b/y", "/t/c/z"):
        client.create(path, b"123", makepath=True)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("ls -R /t", "/t\n/t/b\n/t/c\n/t/c/z\n"),
        ("find /t", "/t\n/t/b\n/t/c\n/t/c/z\n"),
        ("tree /t", "/t\n├── b\n└── c\n    └── z\n"),
        ("du -d 0 /t", "       bytes    znodes  path\n           3         4  /t\n"),
    ],
)
def test_a_listing_goes_on_past_znodes_that_vanish_or_deny_it(hosts, client, tree, line, output):
    def meddle():
        client.delete("/t/a", recursive=True)
        client.set_acls("/t/b", [make_acl("world", "anyone", admin=True)])

    listing = requests.get_children("/").opcode
    assert run_while(hosts, line, listing, 2, meddle) == (output, "Insufficient permission : /t/b\n", 1)


@pytest.mark.parametrize("batch", [1, 2, 1000])
def test_deleteall_goes_on_past_znodes_that_vanish(hosts, client, tree, batch):
    multi = requests.multi([]).opcode
    done = run_while(hosts, f"deleteall /t -b {batch}", multi, 1, lambda: client.delete("/t/b/y"))
    assert done == ("", "", 0)
    assert client.get_children("/") == []


def test_deleteall_stops_at_a_refusal(hosts, client, tree):
    def meddle():
        client.set_acls("/t/b", [make_acl("world", "anyone", read=True)])

    done = run_while(hosts, "deleteall /t", requests.multi([]).opcode, 1, meddle)
    assert done == ("", "Failed to delete some node(s) in the subtree!\n", 0)
    assert client.exists("/t/c/z")


def test_wide_deep_and_long_named_subtrees(hosts, client):
    paths = [
        "/t",
        *(f"/t/{number:01200}" for number in range(1500)),
        *("/t" + "/d" * n for n in range(1, 1100)),
    ]
    assert not any(
        reply.code for reply in client.ask_all(requests.create(client.chroot + p, b"") for p in paths)
    )
    output, errors, status = cli(hosts, script="ls -R /t\ndeleteall /t\n")
    assert (sorted(output.splitlines()), errors, status) == (sorted(paths), "", 0)
    assert client.get_children("/") == []
