"""bin/zkServer.sh as an operator calls it, on a copy of bin/ and conf/ with free ports."""

import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.client import four_letter_word
from tests.harness.waiting import wait_for
from tests.system.installation import FAILED, NOT_RUNNING, STARTED, STOPPED
from zkpy.cli import pidfile


def test_start_status_restart_stop(zk):
    found = f"Client port found: {zk.address[1]}. Client address: 127.0.0.1. Client SSL: false.\n"
    assert zk("status") == (1, found + NOT_RUNNING)
    assert zk("start") == STARTED
    assert zk.errors == f"Using config: {zk.zoo_cfg}\n"
    assert four_letter_word(zk.address, "ruok") == "imok"
    pid = zk.pid_file.read_text()
    assert zk("status") == (0, found + "Mode: standalone\n")
    assert zk("start") == (1, f"Starting zookeeper ... already running as process {pid}.\n")
    assert zk("restart") == (0, STOPPED[1] + STARTED[1])
    assert zk.pid_file.read_text() != pid
    assert zk("stop") == STOPPED
    with pytest.raises(ConnectionRefusedError):
        four_letter_word(zk.address, "ruok")
    no_file = f"Stopping zookeeper ... no zookeeper to stop (could not find file {zk.pid_file})\n"
    assert zk("stop") == (0, no_file)


def test_the_three_server_example(zk):
    names = ["zoo1.cfg", "zoo2.cfg", "zoo3.cfg"]
    assert zk("start", names[0]) == STARTED
    assert zk("status", names[0])[1].endswith(NOT_RUNNING)
    assert [zk("start", name) for name in names[1:]] == [STARTED] * 2
    wanted = ["follower", "follower", "leader"]
    wait_for(lambda: sorted(zk("status", name)[1].split()[-1] for name in names) == wanted, "a leader")
    assert [zk("stop", name) for name in names] == [STOPPED] * 3


def test_of_simultaneous_starts_on_one_port_one_succeeds(zk):
    shutil.copy(zk.zoo_cfg, zk.zoo_cfg.with_name("other.cfg"))
    zk.configure("dataDir=data/elsewhere")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: zk("start", name), ["zoo.cfg", "zoo.cfg", "other.cfg"]))
    assert sorted(status for status, _ in results) == [0, 1, 1]


def test_a_busy_port_fails_and_leaves_its_owners_pid_file(zk):
    zk.write_pid(12345)
    with socket.create_server(zk.address):
        assert zk("start") == FAILED
    assert f"another process is using client port {zk.address[1]}" in zk.errors
    assert zk.pid_file.read_text() == "12345"


def test_start_shows_why_the_server_exited(zk):
    zk.configure("dataLogDir=conf/zoo.cfg/log")
    assert zk("start") == FAILED
    assert re.search(r"The server exited with status \d+\..*zoo\.cfg/log", zk.errors, re.DOTALL)
    assert not zk.pid_file.exists()


def test_a_broken_config_stops_nothing_but_stop_still_works(zk):
    assert zk("start") == STARTED
    zk.configure("tickTime=soon")
    assert zk("restart")[0] == 1
    assert "tickTime: 'soon' is not a whole number" in zk.errors
    assert zk("stop") == STOPPED
    assert zk("start") == FAILED
    assert zk("start-foreground")[0] == 2


def test_restart_stops_nothing_if_a_file_for_the_peers_or_the_admin_port_is_bad(zk):
    assert zk("start") == STARTED
    text, pid = zk.zoo_cfg.read_text(), pidfile.running_pid(zk.pid_file)
    for lines in ("zkpy.peerSecretFile=gone", "admin.forceHttps=true\nssl.quorum.keyStore.location=gone"):
        zk.zoo_cfg.write_text(f"{text}{lines}\n")
        assert zk("restart") == (1, "Restarting zookeeper ... FAILED TO START; nothing was stopped\n")
        assert "gone" in zk.errors
    assert pidfile.running_pid(zk.pid_file) == pid


def test_a_stranger_in_the_pid_file_is_left_alone(zk):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        zk.write_pid(stranger.pid)
        assert "is not this server" in zk("stop")[1]
        assert zk("start") == STARTED
        assert zk("stop") == STOPPED
        assert stranger.poll() is None


def test_a_stale_pid_file_is_removed(zk):
    with subprocess.Popen(["true"]) as gone:
        zk.write_pid(gone.pid)
    assert "removed stale file" in zk("stop")[1]
    assert not zk.pid_file.exists()


def test_an_unwritable_pid_file(zk):
    assert zk("start", ZOOPIDFILE=f"{zk.zoo_cfg}/pid") == (1, "Starting zookeeper ... FAILED TO WRITE PID\n")


def test_start_foreground_becomes_the_server(zk):
    with subprocess.Popen([zk.script, "start-foreground"], env=zk.environ) as server:
        try:
            wait_for(lambda: zk("status")[0] == 0, "the server to serve")
            assert not zk.pid_file.exists()
        finally:
            server.terminate()
    assert server.returncode == 143


def test_an_environment_file_sets_flags_and_folders(zk):
    lines = [
        "SERVER_JVMFLAGS=-Dzookeeper.4lw.commands.whitelist=conf",
        "ZOOPIDFILE=my.pid",
        "ZOO_LOG_DIR=out",
    ]
    zk.zoo_cfg.with_name("zookeeper-env.sh").write_text("\n".join(lines))
    assert zk("start", USER="ops") == STARTED
    assert "clientPort=" in four_letter_word(zk.address, "conf")
    assert pidfile.running_pid(zk.folder / "my.pid")
    assert os.listdir(zk.folder / "out") == [f"zookeeper-ops-server-{socket.gethostname()}.out"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("JVMFLAGS=-Djava.security.auth.login.config=jaas.conf\n", "jaas.conf: cannot be read"),
        ('JVMFLAGS="-Djava.security.auth.login.config=jaas.conf\n', "settings would be lost"),
        ("ZOO_LOG_DIR=out\r\n", "Windows line ends"),
        ("ZOO_DATADIR_AUTOCREATE_DISABLE=1\n", "datadir.autocreate"),
    ],
)
def test_an_environment_file_can_refuse_the_start(zk, text, cause):
    zk.zoo_cfg.with_name("java.env").write_text(text)
    assert zk("start")[0] == 1
    assert cause in zk.errors


def test_where_the_config_is_looked_for(zk):
    def used(*arguments, **environ):
        assert zk(*arguments, **environ)[0] == 0
        return zk.errors.strip().removeprefix("Using config: ")

    (zk.folder / "hop").symlink_to(zk.script)
    (zk.folder / "links").mkdir()
    (zk.folder / "links" / "zkServer.sh").symlink_to("../hop")
    zk.script = "zkServer.sh"
    zk.environ["PATH"] = f"{zk.folder}/links:{zk.environ['PATH']}"
    assert used("print-cmd") == str(zk.zoo_cfg)
    assert used("print-cmd", ZOOCFGDIR="/a", ZOOCFG="b.cfg") == "/a/b.cfg"
    assert used("--config", "/c", "print-cmd", "d.cfg", ZOOCFGDIR="/a") == "/c/d.cfg"
    assert used("print-cmd", "./e.cfg") == "./e.cfg"
    (zk.home / "etc").mkdir()
    (zk.home / "conf").rename(zk.home / "etc" / "zookeeper")
    assert used("print-cmd") == f"{zk.home}/etc/zookeeper/zoo.cfg"


def test_version_and_usage(zk):
    assert zk("version")[1].startswith("Apache ZooKeeper, version 3.9.5-zkpy-")
    assert zk("help") == (0, "")
    assert zk.errors.startswith("Usage: ")


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ("zkCli.sh", ["cli"]),
        ("zkCleanup.sh", ["cleanup"]),
        ("zkServer-initialize.sh", ["initialize"]),
        ("zkTool.sh", []),
    ],
)
def test_every_script_hands_on_its_arguments_and_the_environment_files(zk, script, command):
    spy = zk.folder / "spy"
    spy.write_text('#!/bin/sh\nshift 3\nprintf "%s\\n" "$CLIENT_JVMFLAGS" "$ZKPY_ZOO_CFG" "$@"\nexit 7\n')
    spy.chmod(0o755)
    (zk.folder / "zookeeper-env.sh").write_text("CLIENT_JVMFLAGS=-Da=1\n")
    (zk.folder / "java.env").write_text('CLIENT_JVMFLAGS="$CLIENT_JVMFLAGS -Db=2"\n')
    zk.script = zk.script.with_name(script)
    arguments = ["-server", "", "a *", "$(b)"]
    status, output = zk("--config", zk.folder, *arguments, ZKPY_PYTHON=spy)
    assert (status, output.splitlines()) == (7, ["-Da=1 -Db=2", f"{zk.folder}/zoo.cfg", *command, *arguments])


def test_the_images_variables_stand_in_for_a_zoo_cfg(zk):
    zk.environ |= {
        "ZOO_CONF_DIR": str(zk.folder / "absent"),
        "ZOO_DATA_DIR": str(zk.folder / "data"),
        "ZOO_SERVERS": f"server.1=localhost:1:2;127.0.0.1:{zk.address[1]}",
        "ZOO_CFG_EXTRA": "admin.serverPort=0",
    }
    assert zk("start") == STARTED
    assert zk("status")[1].endswith("Mode: standalone\n")
    assert zk("stop") == STOPPED
