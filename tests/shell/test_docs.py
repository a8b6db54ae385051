"""The examples and tables of docs/shell.md."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.harness.certificates import PASSWORD, Holder, Pki
from tests.shell.running import ENVIRON, GREETING
from zkpy.shell.security import read_security
from zkpy.shell.shell import USAGES

PAGE = (Path(__file__).parents[2] / "docs" / "shell.md").read_text(encoding="utf-8")


def test_the_examples_print_what_the_page_says(hosts):
    text = "".join(re.findall(r"(?s)```console\n(.*?)```", PAGE))
    examples = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text)
    assert len(examples) == PAGE.count("\n$ ") > 0
    for line, expected in examples:
        ours = f"{shlex.quote(sys.executable)} -m zkpy cli -server {hosts}"
        command = re.sub(r"zkpy cli( -server \S+)?", ours, line)
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=ENVIRON
        )
        assert GREETING.sub("", done.stdout.decode()) == expected, line


def test_the_client_configuration_is_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Holder("CN=alice", Pki(tmp_path).authority).write_pkcs12(tmp_path / "alice.p12")
    Path("alice.password").write_text(PASSWORD)
    Path("client.properties").write_text(re.search(r"(?s)```properties\n(.*?)```", PAGE)[1])
    security = read_security("client.properties", {})
    assert security.secure
    assert not security.warnings


def test_every_command_is_on_the_page():
    assert [name for name in USAGES if not re.search(rf"(`|zkpy cli ){name}\b", PAGE)] == []
