import os

import pytest
from click.testing import CliRunner

from tests.harness.commands import run_zkpy
from zkpy.cli.main import main
from zkpy.version import FULL_VERSION

DIGEST = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="


@pytest.fixture
def zkpy(tmp_path):
    def run(*arguments, zoo_cfg="", flags=""):
        (tmp_path / "zoo.cfg").write_text(zoo_cfg)
        return run_zkpy(*arguments, flags=flags, cwd=tmp_path)

    return run


@pytest.mark.parametrize("argument", ["version", "--version"])
def test_version(zkpy, argument):
    assert FULL_VERSION in zkpy(argument).stdout


def test_check_prints_settings_and_warnings_and_changes_nothing(zkpy, tmp_path):
    result = zkpy(
        "check", "zoo.cfg", zoo_cfg="dataDir=d\nclientPort=1\nticktime=5", flags="-Djute.maxbuffer=9"
    )
    shown = dict(line.split("=", 1) for line in result.stdout.splitlines())
    wanted = {"dataDir": f"{tmp_path}/d", "tickTime": "3000", "jute.maxbuffer": "9", "mode": "standalone"}
    assert result.returncode == 0
    assert shown.items() >= wanted.items()
    assert result.stderr.startswith("warning: zoo.cfg:3: ticktime: ")
    assert os.listdir(tmp_path) == ["zoo.cfg"]


@pytest.mark.parametrize(
    "line",
    [
        f"DigestAuthenticationProvider.superDigest={DIGEST}",
        f"DigestAuthenticationProvider.superDigest={DIGEST} # comment",
        f"DigestAuthenticationProvider.superdigest={DIGEST}",
        f"zookeeper.DigestAuthenticationProvider.superDigest={DIGEST}",
        f"ssl.keyStore.password={DIGEST}",
    ],
)
def test_check_names_a_secret_key_and_never_its_value(zkpy, line):
    result = zkpy("check", "zoo.cfg", zoo_cfg=f"dataDir=d\nclientPort=1\n{line}")
    assert line.partition("=")[0] in result.stdout + result.stderr
    assert DIGEST[6:] not in result.stdout + result.stderr


@pytest.mark.parametrize("verb", ["check", "server"])
def test_a_bad_config_is_one_line_and_exit_2(zkpy, verb):
    result = zkpy(verb, "zoo.cfg", zoo_cfg="misspelt=1\ndataDir=d\nclientPort=x\\ny")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "error: zoo.cfg:3: clientPort: 'x\\ny' is not a whole number\n"


def test_bad_short_form(zkpy):
    result = zkpy("server", "data", "2181")
    assert result.returncode == 2
    assert result.stderr == "error: arguments: clientPort: 'data' is not a whole number\n"


@pytest.mark.parametrize("verb", ["check", "server"])
@pytest.mark.parametrize(
    "lines",
    [
        "java.security.auth.login.config=bad",
        "secureClientPort=2\nssl.clientAuth=none\nssl.keyStore.location=bad",
        "admin.forceHttps=true\nssl.quorum.keyStore.location=bad",
    ],
)
def test_a_bad_store_or_jaas_file_is_one_line_and_exit_2(zkpy, tmp_path, verb, lines):
    (tmp_path / "bad").write_text("s3cret s3cret")
    result = zkpy(verb, "zoo.cfg", zoo_cfg=f"dataDir=d\nclientPort=1\n{lines}")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert f"{tmp_path}/bad:" in result.stderr
    assert "s3cret" not in result.stderr


def test_an_environment_file_that_was_not_run_gets_a_warning(zkpy, tmp_path):
    (tmp_path / "java.env").touch()
    result = zkpy("check", "zoo.cfg", zoo_cfg="dataDir=d\nclientPort=1")
    assert result.stderr.startswith("warning: java.env: has no effect")


def test_an_empty_dynamic_file_gets_a_warning(zkpy, tmp_path):
    (tmp_path / "members").touch()
    result = zkpy("check", "zoo.cfg", zoo_cfg="dataDir=d\nclientPort=1\ndynamicConfigFile=members")
    assert "dynamicConfigFile: lists no server" in result.stderr


def test_a_misspelt_word_in_the_whitelist_gets_a_warning(zkpy):
    result = zkpy("check", "zoo.cfg", zoo_cfg="dataDir=d\nclientPort=1\n4lw.commands.whitelist=mtnr,lead,*")
    assert result.stderr == "warning: 4lw.commands.whitelist: zkpy has no word or command mtnr\n"


@pytest.mark.parametrize(
    "command", ["cli -client-configuration", "recover /a --at 0x1 --config zoo.cfg --client-configuration"]
)
def test_a_bad_client_configuration_is_exit_2(zkpy, command):
    result = zkpy(*command.split(), "absent", zoo_cfg="dataDir=d\nclientPort=1")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "absent" in result.stderr


@pytest.mark.parametrize("group", [[], ["inspect"]])
def test_no_summary_in_a_list_of_commands_is_cut_short(group):
    listing = CliRunner().invoke(main, [*group, "--help"], terminal_width=78).output.split("Commands:\n")[1]
    assert listing and "..." not in listing
