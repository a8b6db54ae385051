import stat

from tests.shell.running import Terminal, cli

HOSTILE = "\x1b]0;owned\x07\x9b2J\rhidden"


def test_tab_completes_commands_and_paths(hosts, client, tmp_path):
    client.create("/service/two words", b"found it", makepath=True)
    with Terminal(hosts, tmp_path) as terminal:
        terminal.prompt(0)
        terminal.type("getAl\t")
        terminal.expect("Number")
        terminal.type(" /se\t")
        terminal.expect("rvice")
        terminal.type("\r")
        terminal.expect("1\r\n")
        terminal.prompt(1)
        terminal.type("get /service/t\t")
        terminal.expect("words")
        terminal.type("\r")
        terminal.expect("found it")


def test_data_stays_text_at_a_terminal_and_untouched_in_a_pipe(hosts, client, tmp_path):
    client.create("/a\u202eb", f"{HOSTILE}\n\tnext".encode())
    with Terminal(hosts, tmp_path) as terminal:
        terminal.prompt(0)
        terminal.type("tree\r")
        terminal.expect("└── a\\u202eb")
    with Terminal(hosts, tmp_path, "get", "/a\u202eb") as terminal:
        terminal.expect("\\x1b]0;owned\\x07\\x9b2J\\rhidden\r\n\tnext")
        assert b"\x1b" not in terminal.received
    assert cli(hosts, "get", "/a\u202eb") == (f"{HOSTILE}\n\tnext\n", "", 0)


def test_events_show_while_the_prompt_waits_and_mistakes_end_nothing(hosts, client, tmp_path):
    with Terminal(hosts, tmp_path) as terminal:
        terminal.prompt(0)
        terminal.type("stat -w /later\r")
        terminal.prompt(1)
        client.create("/later")
        terminal.expect("type:NodeCreated path:/later")
        terminal.type("delete -v x /later\r")
        terminal.expect("The version is not a number: x")
        terminal.prompt(2)
        terminal.type("delete /later\x03")
        terminal.expect("\x1b[?2004h")  # A new prompt turns bracketed paste on.
        terminal.type("help\r")
        terminal.expect("\tdu [-d depth] [path]")
        terminal.prompt(3)
        terminal.type("create -e /mine\r")
        terminal.prompt(4)
        terminal.type("\x04")
        terminal.expect("state:Closed")
        assert terminal.process.wait(30) == 0
    assert client.get_children("/") == ["later"]


def test_the_history_is_private_and_keeps_no_secret(hosts, tmp_path):
    file = tmp_path / "zkpy" / "cli_history"
    file.parent.mkdir()
    file.touch(0o644)
    lines = ["addauth digest ann:secret", "adauth digest ann:secret", " 'addauth' digest ann:secret"]
    lines.append("setAcl /missing auth:ann:secret:cdrwa")
    with Terminal(hosts, tmp_path) as terminal:
        for number, line in enumerate(lines):
            terminal.prompt(number)
            terminal.type(f"{line}\r")
        terminal.prompt(4)
        terminal.type("\x1b[200~sync /\naddauth digest bob:secret\x1b[201~\r")
        terminal.prompt(6)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "secret" not in file.read_text()
    with Terminal(hosts, tmp_path) as terminal:
        terminal.prompt(0)
        terminal.type("\x1b[A")
        terminal.expect("sync /")
        terminal.type("\r")
        terminal.expect("Sync is OK")
