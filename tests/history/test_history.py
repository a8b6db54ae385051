"""`zkpy history` beside a running server."""

import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from click.testing import CliRunner

from tests.harness import protocol
from tests.harness.protocol import CLOSE_SESSION, EPHEMERAL, create, delete, multi, set_acl, set_data
from tests.history.rig import container, with_ttl
from zkpy.cli.main import main


def who(client):
    return hex(client.session_id), "127.0.0.1"


def test_each_write_is_told_with_its_session_and_address(rig):
    first = who(rig.client)
    zxid = rig.do(create("/app", b"one"))
    rig.do(create("/apple"), set_acl("/app", [(31, "world", "anyone"), (1, "digest", "ann:c2VjcmV0")]))
    assert rig.client.call(delete("/app", 7)).err
    rig.client.disconnect()
    rig.client = rig.server.client()
    second = who(rig.client)
    rig.do(multi([create("/app/a", None), set_data("/app", b"\xff"), delete("/app/a")]), delete("/app"))
    events = rig.events("/app/")
    assert [(e["action"], e["path"], e["cause"], (e["session"], e["address"])) for e in events] == [
        ("create", "/app", "request", first),
        ("setAcl", "/app", "request", first),
        ("create", "/app/a", "multi", second),
        ("set", "/app", "multi", second),
        ("delete", "/app/a", "multi", second),
        ("delete", "/app", "request", second),
    ]
    assert all(event["committed"] for event in events)
    assert (events[0]["zxid"], events[0]["data"], events[2]["data"]) == (zxid, "one", None)
    assert events[1]["acl"] == ["world:anyone:cdrwa", "digest:ann:x:r"]
    assert events[3]["data_base64"] == "/w=="
    assert {event["path"] for event in rig.events("/app", "--only")} == {"/app"}
    assert len(rig.events("/")) == 7
    assert rig.events("/none") == []


def test_deletes_that_nobody_asked_for(make_rig):
    rig = make_rig(flags=["-Dznode.container.checkIntervalMs=50"])
    rig.do(create("/d"), with_ttl("/d/ttl", 1), multi([container("/d/box"), create("/d/box/x")]))
    rig.do(delete("/d/box/x"))
    with rig.server.client() as closing, rig.server.client(timeout_ms=300) as silent:
        owners = who(closing), who(silent)
        silent.ok(create("/d/silent", flags=EPHEMERAL))
        closing.pipeline([create("/d/closing", flags=EPHEMERAL), CLOSE_SESSION])
        for name in ("silent", "ttl", "box"):
            rig.wait_until_gone(f"/d/{name}")
    last = {e["path"]: (e["action"], e["cause"], (e["session"], e["address"])) for e in rig.events("/d")}
    assert last["/d/closing"] == ("delete", "session closed", owners[0])
    assert last["/d/silent"] == ("delete", "session expired", owners[1])
    assert last["/d/ttl"] == last["/d/box"] == ("delete", "reaped", (None, None))


def test_what_clients_wrote_cannot_drive_a_terminal(rig):
    acl = [*protocol.OPEN_ACL, (1, "digest", "\x1b[2J\n:hash")]
    zxid = rig.do(create("/a\u202e[red]", b"\x1b[2J\r\n\x9b\xc2\x9b", acl=acl))
    rig.do(delete("/a\u202e[red]"))
    for output in rig.run("history", "/"), rig.run("recover", "/", "--at", zxid, "--dry-run"):
        assert all(line.isprintable() for line in output.split("\n"))
        assert r"/a\u202e[red]  '\x1b[2J\r\n" in output


def test_it_works_on_a_stopped_server_writes_nothing_and_names_damage(rig):
    rig.do(create("/a", b"needle"))
    rig.server.stop()
    files = sorted((rig.server.data_dir / "zkpy").iterdir())
    before = [file.stat().st_mtime_ns for file in files]
    assert "needle" in rig.run("history", "/a")
    assert [file.stat().st_mtime_ns for file in sorted(files[0].parent.iterdir())] == before
    files[0].write_bytes(files[0].read_bytes().replace(b"needle", b"noodle"))
    assert f"error: {files[0]}: damaged" in rig.run("history", "/a", status=1)


def test_the_folders_are_found_as_the_scripts_find_them(rig, tmp_path):
    rig.do(create("/a", b"needle"))
    folder = rig.server.folder
    (folder / "other.cfg").write_text(rig.server.zoo_cfg.read_text())
    (tmp_path / "zkpy").symlink_to(rig.server.data_dir)
    for variables in (
        {"ZOOCFGDIR": str(folder)},
        {"ZOOCFGDIR": str(folder), "ZOOCFG": "other.cfg"},
        {"ZOOCFG": str(folder / "other.cfg")},
        {"XDG_DATA_HOME": str(tmp_path)},
    ):
        environment = {"ZOOCFG": None, "ZOOCFGDIR": None} | variables
        assert "needle" in CliRunner().invoke(main, ["history", "/a"], env=environment).output


@pytest.mark.parametrize("path", ["", "app", "/a//b", "/a/../b", "/a\n"])
def test_a_bad_path_is_refused(path, tmp_path):
    result = CliRunner().invoke(main, ["history", path, "--config", str(tmp_path / "none")])
    assert result.exit_code == 2
    assert "is not the path of a znode" in result.output


def test_progress_shows_on_a_terminal_only(rig):
    rig.do(create("/a"))
    command = [sys.executable, "-m", "zkpy", "history", "/a", "--config", rig.server.zoo_cfg]
    piped = subprocess.run(command, capture_output=True, check=True)
    assert piped.stderr == b""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        assert process.stdout.read() == piped.stdout
    assert b"Reading the log" in shown


def test_an_acknowledged_write_shows_while_the_server_is_busy_and_takes_snapshots(make_rig):
    rig = make_rig({"snapCount": 20})
    rig.do(create("/a"), create("/busy"))
    done = threading.Event()

    def write():
        with rig.server.client() as client:
            while not done.is_set():
                client.ok(set_data("/busy", bytes(2000)))

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(5):
                zxid = rig.do(set_data("/a", b""))
                last = rig.events("/a")[-1]
                assert (last["zxid"], last["committed"]) == (zxid, True)
        finally:
            done.set()
        writing.result()
