import signal
import subprocess
import sys

import pytest

from tests.harness.waiting import wait_for
from tests.shell.running import COMMAND, Terminal, cli
from zkpy.shell import requests
from zkpy.shell.client import connect
from zkpy.version import FULL_VERSION


def test_a_script_may_have_a_bom_crlf_and_blank_lines(hosts):
    script = "\ufeffcreate /a größe \r\n  \r\n\r\n\ufeffget /a\rversion"
    expected = f"größe\nZooKeeper CLI version: {FULL_VERSION}\n"
    assert cli(hosts, script=script, LC_ALL="C") == (expected, "Created /a\n", 0)


def test_what_is_not_utf8_is_refused_and_not_stored(hosts, client, tmp_path):
    latin1 = "größe".encode("latin-1").decode(errors="surrogateescape")
    utf16 = "create /a\n".encode("utf-16").decode(errors="surrogateescape")
    for _, errors, status in (
        cli(hosts, "create", "/a", latin1),
        cli(hosts, script=f"create /a {latin1}\ncreate /b\n"),
        cli(hosts, script=utf16),
        cli(f"{hosts}/{latin1}", "ls", "/"),
    ):
        assert ("is not UTF-8" in errors, errors.count("\n"), status) == (True, 1, 1)
    with Terminal(hosts, tmp_path) as terminal:
        terminal.prompt(0)
        terminal.type(f"create /a {latin1}\r")
        terminal.expect("is not UTF-8")
        terminal.prompt(1)
    assert client.get_children("/") == []


def test_a_connect_string_may_have_stray_commas_but_no_malformed_name(server):
    assert cli(f", {server.hosts} ,", "sync", "/") == ("Sync is OK\n", "", 0)
    assert cli("a..b:1", "ls", "/") == ("", "a..b:1 is not host:port[,host:port][/chroot]\n", 1)


@pytest.mark.parametrize(
    ("rest", "errors", "status"),
    [
        ("<&-", "", 0),
        ("create /a >&-", "Created /a\n", 0),
        ("ls / >/dev/full", "Error: cannot read commands or write output: No space left on device\n", 1),
    ],
)
def test_a_closed_or_full_stream_causes_no_traceback(hosts, rest, errors, status):
    command = ["sh", "-c", f'"$@" {rest}', "sh", *COMMAND, "-server", hosts]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stderr, done.returncode) == (errors, status)


@pytest.mark.parametrize("words", [["-sever", "a:1", "ls", "/"], ["-client-configuration"]])
def test_a_bad_flag_runs_nothing(hosts, words):
    output, errors, status = cli(hosts, *words)
    assert (output, words[0] in errors, status) == ("", True, 2)


def test_an_ephemeral_outlives_the_command_as_under_zkcli(hosts, client):
    assert cli(hosts, "create", "-e", "/mine")[2] == 0
    assert client.exists("/mine")


def test_a_refused_addauth_ends_the_session(hosts):
    assert cli(hosts, script="addauth nonsense x\nls /\n") == ("", "KeeperErrorCode = AuthFailed\n", 1)


def test_a_sequential_znode_stays_inside_the_chroot(hosts):
    assert cli(hosts, script="create -s /\nls /\n") == ("[0000000000]\n", "Created /0000000000\n", 0)


def test_an_expired_session_is_not_replaced_in_silence(make_cluster, tmp_path):
    server = make_cluster(config={"tickTime": 100}).servers[0]
    with Terminal(server.hosts, tmp_path, "-timeout", "2000") as terminal, connect(server.hosts) as client:
        terminal.prompt(0)
        terminal.type("create -e /mine\r")
        terminal.prompt(1)
        terminal.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: not client.exists("/mine"), "the session to expire")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.expect("state:Expired")
        terminal.type("ls /\r")
        terminal.expect("Not connected")
        terminal.type("connect\r")
        terminal.prompt(3)


def test_events_can_be_silenced(hosts):
    script = "printwatches off\nprintwatches\ncreate /a\nget -w /a\ndelete /a\n"
    assert cli(hosts, script=script)[0] == "printwatches is off\nnull\n"


def test_a_dead_server_in_the_list_is_passed_over(hosts, make_cluster):
    dead = make_cluster(start=False).hosts
    output, _, status = cli(f"{dead},{dead},{hosts}", "ls", "/")
    assert (output, status) == ("[]\n", 0)


def test_a_reader_that_stops_early_causes_no_noise(hosts, client):
    list(client.ask_all(requests.create(f"{client.chroot}/{number:0200}", None) for number in range(2000)))
    command = [*COMMAND, "-server", hosts, "find"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as shell:
        shell.stdout.readline()
        shell.stdout.close()
        assert shell.stderr.read() == b""


def test_one_command_loads_no_heavy_library(hosts):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "-server", hosts, "ls", "/"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "kazoo" in loaded
    assert not loaded & {"prompt_toolkit", "rich", "cryptography", "javaproperties", "aiohttp"}


def test_a_read_only_server_is_used_only_on_request(make_cluster):
    cluster = make_cluster(3, config={"tickTime": 200}, flags=["-Dreadonlymode.enabled=true"])
    survivor, *others = cluster.servers
    for server in others:
        server.kill()
    wait_for(lambda: survivor.word("isro") == "ro", "read-only mode")
    done = cli(survivor.hosts, "-r", script="ls /\ncreate /a\n")
    assert done == ("[zookeeper]\n", "Not a read-only call: /a\n", 1)
    assert cli(survivor.hosts, "ls", "/")[1].endswith("KeeperErrorCode = ConnectionLoss for /\n")


def test_a_frozen_server_fails_the_command(make_cluster):
    server = make_cluster().servers[0]
    server.pause()
    _, errors, status = cli(server.hosts, "-timeout", "1500", "ls", "/")
    assert ("the server does not answer" in errors, status) == (True, 1)
