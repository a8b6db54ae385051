"""Configs as deployments have them. Several hold a BOM, CRLF or stray blanks on purpose."""

import re
import shutil
from pathlib import Path

import pytest

from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config
from zkpy.config.membership import Address, Membership
from zkpy.config.sources import read_entries

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load a sample with its dataDir moved to a scratch folder, less the lines that match `drop`."""
    monkeypatch.chdir(SAMPLES)

    def load(number, myid=None, *, add="", drop="(?!)", flags=""):
        sample = min(SAMPLES.glob(f"{number:02}-*"))
        text = re.sub(rb"(?m)^dataDir=/[\w/]+", b"dataDir=" + bytes(tmp_path), sample.read_bytes())
        text = re.sub(rf"(?m)^(?:{drop}).*".encode(), b"", text)
        (tmp_path / "zoo.cfg").write_bytes(text + add.encode())
        if myid:
            shutil.copy(SAMPLES / "myid" / myid, tmp_path / "myid")
        config, warnings = load_config(tmp_path / "zoo.cfg", {"JVMFLAGS": flags})
        return config, "\n".join(warnings)

    return load


def sessions(config):
    return config.min_session_timeout_ms, config.max_session_timeout_ms


def test_kafka(load):
    config, warnings = load(1)
    assert (config.standalone, config.client_address, config.client_port) == (True, "", 2181)
    assert (config.tick_time_ms, sessions(config), config.max_client_cnxns) == (3000, (6000, 60000), 0)
    assert (config.server_id, config.membership, config.purge) == (0, Membership.alone(), True)
    assert not config.admin_enabled
    assert not warnings


def test_docker_single_takes_its_port_from_the_server_line(load):
    config, warnings = load(2, "one")
    assert (config.standalone, config.client_port, config.membership) == (True, 2181, Membership.alone(1))
    assert (config.data_log_dir, config.purge) == ("/datalog", False)
    assert (config.admin_enabled, config.admin_host, config.admin_port) == (True, "", None)
    assert "admin" not in warnings


@pytest.mark.parametrize("myid", [None, "two-no-newline"])
def test_docker_single_without_its_id_has_no_port(load, myid):
    with pytest.raises(ConfigError, match=r"no server line matches .*myid, so there is no port"):
        load(2, myid)


def test_compose_wildcard(load):
    config, warnings = load(3, "two-no-newline")
    assert (config.standalone, config.server_id, config.membership.voters) == (False, 2, {1, 2, 3})
    assert config.membership.member(2).addresses == (Address("0.0.0.0", 2888, 3888),)
    assert (config.client_address, config.client_port, config.four_letter_words) == ("", 2181, {"*"})
    assert not warnings


def test_two_client_ports_name_both_lines(load):
    with pytest.raises(ConfigError, match=r":11: clientPort: 2182 .* 2181 on server.2 at .*zoo.cfg:8$"):
        load(3, "two-no-newline", add="clientPort=2182")


def test_helm(load):
    config, warnings = load(4, "one")
    assert (config.membership.voters, sessions(config)) == ({1, 2, 3}, (4000, 40000))
    assert (config.snap_retain_count, config.purge, config.snap_count) == (10, True, 100_000)
    assert config.four_letter_words == {"srvr", "mntr", "ruok"}
    assert (config.metrics_enabled, config.metrics_port, config.admin_port) == (True, 9141, 8080)
    assert "metricsProvider" not in warnings


def test_solr_observer(load):
    config, warnings = load(5, "four-crlf")
    assert (config.server_id, config.membership.voters, config.snap_retain_count) == (4, {1, 2, 3}, 3)
    assert config.membership.member(4).observer
    assert "snapRetainCount: raised from 1 to 3" in warnings


def test_kerberos_for_clients_and_peers(load):
    with pytest.raises(ConfigError, match=r":20: quorum.auth.enableSasl: needs a JAAS file"):
        load(6, "one")
    config, warnings = load(6, "one", flags="-Djava.security.auth.login.config=/etc/jaas.conf")
    assert config.quorum_sasl and config.quorum_learner_require_sasl and config.quorum_server_require_sasl
    assert (config.quorum_service_principal, config.membership.voters) == ("zookeeper/_HOST", {1, 2, 3})
    assert (config.extra_schemes, config.remove_host_from_principal) == ({"sasl"}, True)
    assert (config.tick_time_ms, sessions(config)) == (3000, (4000, 60000))
    assert re.fullmatch(r".*requireClientAuthScheme: .*keeps nobody out.*", warnings)


def test_windows(load):
    with pytest.raises(ConfigError, match=r":2: dataDir: .*control character.*write / or \\\\$"):
        load(7)
    values = {entry.key: entry.value for entry in read_entries(str(SAMPLES / "07-windows.cfg"), [])}
    assert (values["tickTime"], values["dataLogDir"]) == ("2000", r"D:\zookeeper\txlog")


def test_dynamic(load):
    config, warnings = load(8, "one")
    assert config.reconfig_enabled and "the membership too" in warnings
    assert (config.standalone, config.membership.voters, config.client_port) == (False, {1}, 2181)
    dynamic = (SAMPLES / "08-dynamic.cfg.dynamic.10000000a").read_text()
    assert config.membership.text() == f"{dynamic}\nversion=10000000a"
    assert "skipACL: any client" in warnings


@pytest.mark.parametrize("how", [{}, {"drop": "multi", "flags": "-Dzookeeper.multiAddress.enabled=true"}])
def test_several_addresses_wherever_the_switch_is(load, how):
    config, _ = load(9, "one", **how)
    assert (config.membership.voters, config.client_address, config.client_port) == ({1, 2, 3}, "", 2181)
    assert [a.host for a in config.membership.member(1).addresses] == ["2001:db8::1", "zk1.example.com"]


def test_loose_syntax(load, tmp_path):
    config, warnings = load(10, "zero")
    assert (config.membership.voters, config.data_dir) == ({0, 1, 2}, str(tmp_path))
    assert (config.tick_time_ms, config.init_limit, config.sync_limit) == (2000, 10, 5)
    assert (config.client_port, config.four_letter_words) == (2181, {"ruok", "mntr"})
    assert (config.max_client_cnxns, config.max_frame_bytes) == (60, 8388608)
    assert ":6: clientPort: has no effect: line 7 sets it again" in warnings
    assert re.search(r":8: maxclientcnxns: .*did you mean maxClientCnxns\?", warnings)


def test_trailing_space(load):
    assert load(11, "one")[0].membership.member(2).addresses == (Address("zk2.example.com", 2888, 3888),)


def test_trailing_comments_stay_in_the_value(load, tmp_path):
    config, warnings = load(12)
    assert (config.data_dir, config.force_sync) == (f"{tmp_path} # snapshots live here", True)
    assert re.findall(r":(\d): (\w+): .*line of their own", warnings) == [
        ("2", "dataDir"),
        ("4", "forceSync"),
    ]


def test_comment_on_a_number(load):
    with pytest.raises(ConfigError, match=r"zoo.cfg:1: tickTime: .*comments need a line of their own"):
        load(13)


def test_tls_on_both_sides_and_weighted_groups(load):
    with pytest.raises(ConfigError, match=r":15: zookeeper.sessionRequireClientSASLAuth: .*no effect"):
        load(14, "one")
    config, _ = load(14, "one", drop="zookeeper")
    assert config.ssl_quorum and not config.quorum_port_unification and "example-only" not in repr(config)
    assert (config.quorum_tls.key_store.location, config.quorum_tls.client_auth) == (
        "/etc/zookeeper/tls/node.jks",
        "need",
    )
    assert (config.client_port, config.secure_client_port, config.tls.client_auth) == (None, 2281, "want")
    membership = config.membership
    assert membership.voters == {1, 2, 3, 4}
    assert membership.is_quorum({1, 2})
    assert not membership.is_quorum({1, 4})


@pytest.mark.parametrize("myid", ["one", "trailing-space", "bom"])
def test_myid_as_saved(load, myid):
    assert load(5, myid)[0].server_id == 1


@pytest.mark.parametrize(
    ("myid", "cause"), [("empty", "it is empty"), ("unlisted", "9 .* 1, 2, 3, 4"), (None, "not found")]
)
def test_bad_myid_in_an_ensemble(load, tmp_path, myid, cause):
    with pytest.raises(ConfigError, match=f"^{re.escape(str(tmp_path))}/myid: .*{cause}"):
        load(5, myid)


def test_empty_myid_is_a_warning_when_standalone(load):
    config, warnings = load(1, "empty")
    assert config.server_id == 0
    assert "it is empty" in warnings
