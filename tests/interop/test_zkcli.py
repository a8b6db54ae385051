"""Apache's shell and ours must print the same, against zkpy and against Apache's server."""

import difflib
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.harness import apache, kdc
from tests.harness.certificates import Pki
from tests.harness.cluster import APACHE, ZKPY, Cluster
from tests.interop.workload import FLAGS

SCRIPT = Path(__file__).with_name("zkcli_script.txt").read_text(encoding="utf-8")
# In Apache's, another thread prints each event, in parts, wherever the shell's own output has got to.
EVENT = re.compile(r"\nWATCHER::\n|\nWatchedEvent .*\n")
ENVIRON = os.environ | {"LC_ALL": "C.UTF-8", "TZ": "UTC"}


def theirs(hosts):
    java, *rest = apache.cli_command(hosts)
    return [java, "-XX:TieredStopAtLevel=1", "-Xshare:auto", *rest]


def ours(hosts):
    return [sys.executable, "-m", "zkpy", "cli", "-server", hosts]


class Run(NamedTuple):
    output: list[str]
    events: list[str]
    errors: list[str]
    status: int


def run(shell, hosts, *words, script=""):
    done = subprocess.run(
        [*shell(hosts), *words], input=script.encode(), capture_output=True, env=ENVIRON, timeout=120
    )
    output = done.stdout.decode().replace(hosts, "HOST")
    events = re.findall(r"WatchedEvent .*", output)
    return Run(EVENT.sub("", output).split("\n"), events, done.stderr.decode().split("\n"), done.returncode)


def run_script(shell, cluster):
    output, events, errors, status = run(shell, cluster.servers[0].hosts, script=SCRIPT)
    # Runs differ in their session, their times, and where their zxids start.
    first_zxid = int(re.search(r"cZxid = (\w+)", "\n".join(output))[1], 16)
    owner = re.search(r"ephemeralOwner = (0x[1-9a-f]\w*)", "\n".join(output))[1]

    def zxid(match):
        number = int(match[2], 0)
        return f"{match[1]}first + {number - first_zxid}" if number > 0 else match[0]

    def levelled(line):
        line = re.sub(r"(Zxid = |zxid: )(\w+)", zxid, line.replace(owner, "SESSION"))
        return re.sub(r"(?<=time = ).* (?!1970)\d{4}$", "now", line)

    return Run(list(map(levelled, output)), list(map(levelled, events)), errors, status)


def assert_same(actual, expected):
    differences = [
        line
        for part in ("output", "events", "errors")
        for line in difflib.unified_diff(getattr(expected, part), getattr(actual, part), part, n=1)
    ]
    assert not differences, "\n".join(differences)
    assert actual.status == expected.status


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("reference"), kind=APACHE, flags=FLAGS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def expected(reference):
    return run_script(theirs, reference)


def test_the_script_runs_to_its_end(expected):
    assert "the end" in expected.output
    assert any("NodeDataChanged" in event for event in expected.events)
    assert "Quota has exceeded : /quota/b" in expected.errors


@pytest.mark.parametrize(
    ("shell", "kind", "size"), [(theirs, ZKPY, 1), (theirs, ZKPY, 3), (ours, ZKPY, 1), (ours, APACHE, 1)]
)
def test_the_output_is_the_same(make_cluster, expected, shell, kind, size):
    assert_same(run_script(shell, make_cluster(size, kind, flags=FLAGS)), expected)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["ls", "-R", "/zookeeper"], 0),
        (["-timeout", "5000", "-r", "-waitforconnection", "get", "-x", "/zookeeper/config"], 0),
        (["get", "/missing"], 1),
        (["set", "/zookeeper/missing", "--", "-h"], 1),
        (["create"], 1),
        (["listquota", "/missing"], 0),
        (["history"], 0),
        (["redo", "0"], 1),
        (["nonsense"], 127),
    ],
)
def test_one_command(reference, words, status):
    expected, actual = (run(shell, reference.hosts, *words) for shell in (theirs, ours))
    assert expected.status == status
    # Apache's may exit before it has connected.
    assert_same(actual._replace(events=[]), expected._replace(events=[]))


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("get /missing\nls /zookeeper\r\n", 0),
        ("ls /zookeeper\nget /missing", 1),
        ("get /missing\nquit\nls /\n", 1),
        ("get /missing\nredo 0\n", 0),
        ("get /missing\nclose\nget /missing\n", 0),
    ],
)
def test_the_last_command_decides_the_status(reference, script, status):
    expected, actual = (run(shell, reference.hosts, script=script) for shell in (theirs, ours))
    assert expected.status == status
    assert_same(actual._replace(events=[]), expected._replace(events=[]))


@pytest.mark.parametrize("line", ["delete -v x /a", "set -b /a %%", "redo x", "addWatch a", "connect a/b/"])
def test_what_kills_zkcli_ends_our_script_too(reference, line):
    for shell in (theirs, ours):
        output, _, _, status = run(shell, reference.hosts, script=f"{line}\nsync /\n")
        assert (status, "Sync is OK" in output) == (1, False)


def test_no_server(make_cluster):
    hosts = make_cluster(start=False).hosts
    expected, actual = (run(shell, hosts, "ls", "/") for shell in (theirs, ours))
    assert actual.errors.pop(0) == f"warning: {hosts}: Connection refused"  # Apache's says this in its log.
    assert_same(actual, expected)


def test_a_chroot(reference):
    script = (
        "create -s /s\ncreate -e /e\nls -R /\nget -w /e\ndelete /e\ncreate -e /f\ngetEphemerals /\n"
        "getEphemerals /f\nconfig\nget /no\nsetquota -n 5 /f\ngetAllChildrenNumber /\nclose\n"
    )

    def chrooted(shell):
        run(ours, reference.hosts, script="deleteall /jail\ncreate /jail\n")
        done = run(shell, f"{reference.hosts}/jail", script=script)
        return done._replace(events=[event.partition(" zxid")[0] for event in done.events if "/e" in event])

    assert_same(chrooted(ours), chrooted(theirs))


def test_config_and_reconfig(make_cluster, tmp_path):
    cluster = make_cluster(3, config={"reconfigEnabled": "true"}, flags=["-Dzookeeper.skipACL=yes"])
    hosts = cluster.leader().hosts
    lines = [line for line in run(ours, hosts, "config").output if line.startswith("server.")]
    members = [f"{line};{server.hosts}" for line, server in zip(lines, cluster.servers, strict=True)]
    leaver = cluster.servers.index(cluster.followers()[0])
    (file := tmp_path / "members.cfg").write_text("\n".join(members))
    committed = run(ours, hosts, "reconfig", "-file", str(file)).output[2:5]
    assert committed == [member.replace(hosts, "HOST") for member in members]
    script = (
        f"config -w\nconfig -c\nreconfig -v 7 -remove 1\nreconfig -remove {leaver + 1}\n"
        f"reconfig -add {members[leaver]}\nreconfig -members {','.join(members)}\nreconfig -add nonsense\n"
    )

    def levelled(line):
        # Apache's shell lists the addresses in the order of a hash table.
        return ",".join(sorted(re.sub(r"^(version=\w+|[0-9a-f]+ )| zxid.*", "", line).split(",")))

    def reconfigure(shell):
        done = run(shell, hosts, script=script)
        return done._replace(output=list(map(levelled, done.output)), events=list(map(levelled, done.events)))

    expected = reconfigure(theirs)
    assert expected.output.count("Committed new configuration:") == 3
    assert_same(reconfigure(ours), expected)


@pytest.mark.parametrize("kind", [ZKPY, APACHE])
@pytest.mark.parametrize("mechanism", ["DIGEST-MD5", "GSSAPI"])
def test_our_shell_logs_in_by_sasl_over_tls(make_cluster, tmp_path, monkeypatch, kind, mechanism):
    pki, jaas = Pki(tmp_path), tmp_path / "jaas.conf"
    flags = [f"-Djava.security.auth.login.config={jaas}"]
    with ExitStack() as stack:
        if mechanism == "GSSAPI":
            if reason := kdc.unavailable():
                pytest.skip(reason)
            monkeypatch.setenv("KRB5RCACHEDIR", str(tmp_path))
            realm = stack.enter_context(kdc.running_kdc(tmp_path))
            flags.append(f"-Djava.security.krb5.conf={realm.krb5_conf}")
            jaas.write_text(realm.jaas("Server", "server") + realm.jaas("Client", "alice") + _cached(realm))
            sections = ["Client", "Cached"]
        else:
            module = "org.apache.zookeeper.server.auth.DigestLoginModule required"
            jaas.write_text(
                f"Server {{ {module} user_alice=word; }};Client {{ {module} username=alice password=word; }};"
            )
            sections = ["Client"]
        config = pki.config | {
            "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
            "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
            "ssl.clientAuth": "none",
        }
        unified = ["-Dzookeeper.client.portUnification=true", "-Dzookeeper.fips-mode=false"]
        hosts = make_cluster(1, kind, config=config, flags=[*flags, *unified]).hosts
        flags += [
            "-Dzookeeper.client.secure=true",
            f"-Dzookeeper.ssl.trustStore.location={pki.trust_file}",
            f"-Dzookeeper.server.principal={kdc.PRINCIPALS['server']}@{kdc.REALM}",
        ]
        for section in sections:
            chosen = f"-Dzookeeper.sasl.clientconfig={section}"
            monkeypatch.setitem(ENVIRON, "CLIENT_JVMFLAGS", " ".join([*flags, chosen]))
            done = run(ours, hosts, "whoami")
            assert any(line.startswith("sasl: alice") for line in done.output), done


def _cached(realm):
    """A JAAS section for a ticket such as kinit leaves."""
    cache = realm.folder / "tickets"
    kinit = ["kinit", "-c", cache, "-kt", realm.keytab("alice"), kdc.PRINCIPALS["alice"]]
    subprocess.run(kinit, env=ENVIRON | {"KRB5_CONFIG": str(realm.krb5_conf)}, check=True)
    module = "com.sun.security.auth.module.Krb5LoginModule required"
    return f'Cached {{ {module} useTicketCache=true ticketCache="{cache}"; }};'
