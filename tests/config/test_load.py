import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from zkpy.config.entry import ConfigError
from zkpy.config.keys import BY_NAME
from zkpy.config.load import load_arguments, load_config, load_folders
from zkpy.config.model import Config
from zkpy.config.show import settings_in_force

CONF = Path(__file__).resolve().parents[2] / "conf"
BASE = "dataDir=data\nclientPort=2181\n"
PEER_TLS = "sslQuorum=true\nssl.quorum.keyStore.location=k\nssl.quorum.trustStore.location=t\n"
THREE = "initLimit=10\nsyncLimit=5\nzkpy.serverId=1\nserver.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(lines="", flags="", *, base=BASE, encoding="utf-8", **environ):
        Path("zoo.cfg").write_text(base + lines, encoding=encoding)
        return load_config("zoo.cfg", {"SERVER_JVMFLAGS": flags, **environ})

    return load


def test_defaults_are_those_of_the_model(load, tmp_path):
    assert load() == (Config(data_dir=str(tmp_path / "data"), client_address=""), [])
    assert os.listdir() == ["zoo.cfg"]


def test_no_file_means_loopback():
    assert load_config(None, {"HOME": "/h"}).config == Config(data_dir="/h/.local/share/zkpy")
    assert load_config(None, {"XDG_DATA_HOME": "/x"}).config.data_dir == "/x/zkpy"
    assert Config(data_dir="/").client_address == "127.0.0.1"


def test_short_form():
    config = load_arguments(["2182", "/d", "500", "7"], {}).config
    assert config == Config(
        data_dir="/d", client_address="", client_port=2182, tick_time_ms=500, max_client_cnxns=7
    )


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("clientPortAddress=[::1]", "client_address", "::1"),
        ("clientPortAddress=0.0.0.0", "client_address", ""),
        ("clientPortListenBacklog=-1", "listen_backlog", 4096),
        ("clientPortListenBacklog=0", "listen_backlog", 4096),
        ("maxClientCnxns=-1", "max_client_cnxns", 0),
        ("secureClientPort=0", "secure_client_port", None),
        ("admin.httpVersion=11", "admin_enabled", True),
        ("minSessionTimeout=-1", "min_session_timeout_ms", 6000),
        ("syncLimit=0", "sync_limit", 5),
        ("jute.maxbuffer=0x400000", "max_frame_bytes", 4 << 20),
        ("snapCount=010", "snap_count", 8),
        ("snapSizeLimitInKb=2", "snap_size_limit_bytes", 2048),
        ("snapSizeLimitInKb=-1", "snap_size_limit_bytes", None),
        ("autopurge.purgeInterval=0", "purge", False),
        ("autopurge.purgeInterval=24", "purge", True),
        ("leaderServes=no", "leader_serves", False),
        ("extendedTypesEnabled=TRUE", "extended_types_enabled", True),
        ("DigestAuthenticationProvider.digestAlg=SHA3-256", "digest_algorithm", "sha3_256"),
        ("4lw.commands.whitelist=", "four_letter_words", frozenset()),
        ("zkpy.silenceLimitMs=250", "silence_limit_ms", 250),
        ("dataLogDir=/données", "data_log_dir", "/données"),
    ],
)
def test_values(load, line, field, value):
    config, warnings = load(line)
    assert (getattr(config, field), warnings) == (value, [])


@pytest.mark.parametrize(
    ("lines", "flags", "field", "value", "warning"),
    [
        ("skipACL=true", "", "skip_acl", False, "counts as no"),
        ("sslQuorum=", "", "ssl_quorum", False, ":3: sslQuorum: is empty"),
        ("sessionRequireClientSASLAuth=", "", "require_sasl", False, "is empty"),
        ("superUser.a=b", "", "sasl_super_users", {"b"}, ":3: superUser.a: has no effect"),
        ("SASLAuthenticationProvider.superPassword=b", "", "jaas_file", None, "names no JAAS file"),
        ("X509AuthenticationProvider.superUser=CN=a", "", "tls", None, "no port asks for a certificate"),
        ("client.certReload=true", "", "tls", None, ":3: client.certReload: has no effect"),
        ("sslQuorumReloadCertFiles=true", "", "quorum_tls", None, "take no TLS"),
        (PEER_TLS + "ssl.quorum.clientAuth=none", "", "ssl_quorum", True, ":6: ssl.quorum.clientAuth: a"),
        (PEER_TLS + "ssl.quorum.clientAuth=want", "", "ssl_quorum", True, "no certificate is let in"),
        ("forceSync=false", "", "force_sync", True, "counts as yes"),
        ("forceSync=no", "", "force_sync", False, "power cut"),
        ("jute.maxbuffer=10M", "", "max_frame_bytes", 0xFFFFF, "the default applies"),
        ("enforceQuota=yes", "", "enforce_quota", False, "counts as false"),
        ("4lw.commands.whitelist=ruok,stat conf", "", "four_letter_words", {"ruok"}, "with commas"),
        ("zookeeper.forceSync=no", "", "force_sync", True, "without 'zookeeper.'"),
        ("", "-DforceSync=no", "force_sync", True, "written -Dzookeeper.forceSync"),
        ("", "-Dzookeeper.tickTime=1", "tick_time_ms", 3000, "zoo.cfg only"),
        ("maxCnxns=1", "-Dzookeeper.maxCnxns=2", "max_cnxns", 1, "zoo.cfg:3 overrides it"),
        ("", "-Dzookeeper.skipAcl=yes", "skip_acl", False, "did you mean skipACL?"),
        ("sever.1=a:1:2", "", "standalone", True, "did you mean server.1?"),
        ("Ssl.keyStore.location=x", "", "standalone", True, "did you mean ssl.keyStore.location?"),
        ("ssl.quorum.hostnameverification=false", "", "quorum_verify_hosts", True, ".hostnameVerification?"),
        ("authprovider.1=x", "", "standalone", True, "did you mean authProvider.1?"),
        ("authProvider=x", "", "standalone", True, "did you mean authProvider.1?"),
        ("", "-javaagent:jmx.jar=7071", "standalone", True, "port will be missing"),
        ("dataLogDir=/$HOME", "", "data_log_dir", "/$HOME", "taken literally"),
        (THREE + "server.4=d:1:2", "", "standalone", False, "4 voters survive no more failures than 3"),
        (THREE + "peerType=observer", "", "standalone", False, "server.1 says participant"),
        (THREE.replace("=c:", "=0.0.0.0:"), "", "standalone", False, "never dialled"),
    ],
)
def test_warnings(load, lines, flags, field, value, warning):
    config, warnings = load(lines, flags)
    assert getattr(config, field) == value
    assert len(warnings) == 1
    assert warning in warnings[0]


def test_jvmflags_win_and_jvm_options_pass_in_silence(load):
    jvm = "-Xmx1g -Djava.net.preferIPv4Stack=true -Dzookeeper.log.dir=/x -Dcom.sun.management.jmxremote"
    first = f"{jvm} -Dzookeeper.maxCnxns=1 -Djute.maxbuffer=9"
    config, warnings = load(
        "preAllocSize=1\nnio.numWorkerThreads=2", first, JVMFLAGS="-Dzookeeper.maxCnxns=2"
    )
    assert (config.max_cnxns, config.max_frame_bytes, warnings) == (2, 9, [])


@pytest.mark.parametrize(
    "name",
    [
        "ssl.quorum.keyStore.password",
        "ssl.authProvider",
        "ssl.crl",
        "ssl.context.supplier.class",
        "quorum.auth.unheardOf",
        "audit.impl.class",
        "oraclePath",
        "admin.unheardOf",
    ],
)
def test_missing_security_is_refused_however_it_is_asked_for(load, name):
    ways = [(f"{name}=s3cret", ""), (f"zookeeper.{name}=s3cret", "")]
    for lines, flags in [*ways, ("", f"-Dzookeeper.{name}=s3cret"), ("", f"-D{name}=s3cret")]:
        with pytest.raises(ConfigError, match=re.escape(name)) as refusal:
            load(lines, flags)
        assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "spelling"),
    [
        ("admin.enableserver=false", "admin.enableServer"),
        ("admin.serverAdress=127.0.0.1", "admin.serverAddress"),
        ("ssl.keystore.location=k", "ssl.keyStore.location"),
        ("quorum.auth.enableSASL=true", "quorum.auth.enableSasl"),
    ],
)
def test_a_misspelt_security_key_is_refused_with_its_spelling(load, line, spelling):
    with pytest.raises(ConfigError, match=re.escape(f"did you mean {spelling}?")):
        load(line)


def test_a_long_tail_alone_suggests_no_spelling(load):
    assert load("curator.skipLearnerRequests=1").warnings[0].endswith("unknown key, which has no effect")


def test_a_client_port_of_0_is_unset(load):
    tls = "secureClientPort=2281\nssl.clientAuth=none\nssl.keyStore.location=k"
    assert load(tls, base="dataDir=d\nclientPort=0\n").config.client_port is None


def test_security_that_is_switched_off_is_harmless(load):
    lines = "sslQuorum=FALSE\nreconfigEnabled=false\nquorum.auth.enableSasl=false\nssl.keyStore.location="
    assert load(lines, "-Dzookeeper.audit.enable=false -Dzookeeper.sasl.client=true").warnings == []


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("zkpy.secureClientPortOnly=true", ":3: zkpy.secureClientPortOnly: needs secureClientPort"),
        ("tickTime=0", ":3: tickTime: 0 is not between 1 and"),
        ("tickTime=1_000", ":3: tickTime: '1_000' is not a whole number"),
        ("tickTime=2000000000", ":3: tickTime: 20 ticks are above"),
        ("clientPort=65536", ":3: clientPort: 65536 is not between"),
        ("clientPortAddress=a b", ":3: clientPortAddress: 'a b' is not a host"),
        ("maxSessionTimeout=1000", ":3: maxSessionTimeout: the shortest session timeout, 6000 ms"),
        ("standaloneEnabled=no", ":3: standaloneEnabled: 'no' is not true or false"),
        ("standaloneEnabled=false", ":3: standaloneEnabled: false needs a server.N line"),
        ("electionAlg=0", ":3: electionAlg: '0' is not 3"),
        ("DigestAuthenticationProvider.digestAlg=X", ":3: DigestAuthenticationProvider.digestAlg: 'X' is"),
        ("zookeeper.skipACL=yes", ":3: zookeeper.skipACL: a security setting that would have no effect"),
        ("a=\\\n b\ndataLogDir=C:\\users", ":5: dataLogDir: \\u starts an escape"),
        ("dataLogDir=", ":3: dataLogDir: the path is empty"),
        ("dynamicConfigFile=none", ":3: dynamicConfigFile: "),
        ("dynamicConfigFile=zoo.cfg\nserver.1=a:1:2", ":4: server.1: belongs in the file"),
        ("server.1=a:1:2\nserver.2=b:1:2:observer", ":4: server.2: an observer needs two voters"),
        ("zkpy.serverId=255\nextendedTypesEnabled=true", ":4: extendedTypesEnabled: needs a server id"),
        ("datadir.autocreate=false", ":3: datadir.autocreate: is false, and"),
        (
            THREE.replace("initLimit", "initlimit"),
            ": initLimit: required in an ensemble; 10 is usual (is ini",
        ),
        (THREE.replace("a:1:2", "a:1:2|d:1:2"), ":6: server.1: several addresses need multiAddress.enabled"),
        (
            THREE.replace("a:1:2", "a:1:2;127.0.0.1:2181") + "clientPortAddress=::1",
            ":9: clientPortAddress: ::1 disagrees",
        ),
        pytest.param("#" * (1 << 20), ": longer than the limit", id="too long"),
    ],
)
def test_refusals_name_file_line_key_and_cause(load, lines, message):
    with pytest.raises(ConfigError, match="^" + re.escape(f"zoo.cfg{message}")):
        load(lines)


def test_unreadable_files(load):
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load(encoding="utf-16")
    with pytest.raises(ConfigError, match=r"^absent.cfg: cannot be read: No such file"):
        load_config("absent.cfg", {})


def test_a_path_that_is_not_utf8_keeps_its_bytes(load):
    assert os.fsencode(load("dataLogDir=/é", encoding="latin-1").config.data_log_dir) == b"/\xe9"


def test_server_id_key_must_agree_with_myid(load):
    os.mkdir("data")
    Path("data/myid").write_text("2\n")
    with pytest.raises(ConfigError, match=r"zkpy.serverId: is 1, but .*myid says 2"):
        load(THREE)


def test_data_dir_is_found_in_a_refused_file(load, tmp_path):
    with pytest.raises(ConfigError):
        load("sslQuorum=true\ntickTime=x")
    assert load_folders("zoo.cfg", {})[0] == str(tmp_path / "data")


@pytest.mark.parametrize("name", ["zoo.cfg", "zoo1.cfg", "zoo2.cfg", "zoo3.cfg"])
def test_shipped_configs_are_on_loopback_with_one_data_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.symlink(CONF / name, "link.cfg")
    config, warnings = load_config(CONF / name, {})
    assert load_config("link.cfg", {}).config == config
    assert Path(config.data_dir).parent == CONF.parent / "data"
    assert (config.client_address, config.membership.on_loopback, warnings) == ("127.0.0.1", True, [])


NAMES = st.sampled_from([*BY_NAME, "server.1", "server.2", "server.x", "group.1", "weight.1"]) | st.text()
VALUES = st.sampled_from(["0", "1", "-1", "true", "false", "a:1:2", "[::1]:3:4;5", "1:2"]) | st.text()


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["", THREE]), st.lists(st.tuples(NAMES, VALUES), max_size=3))
def test_any_file_loads_or_is_refused_in_printable_lines(load, members, entries):
    try:
        config, warnings = load(members + "".join(f"{name}={value}\n" for name, value in entries))
        lines = warnings + settings_in_force(config)
    except ConfigError as error:
        lines = [str(error)]
    assert all(line.isprintable() for line in lines)
