"""After any reconfigs, a restart listens where the running server does."""

from itertools import product

import pytest
from msgspec.structs import replace

from zkpy.config.dynamic_file import record_membership
from zkpy.config.entry import ConfigError
from zkpy.config.load import load_config
from zkpy.config.plain_port import with_membership
from zkpy.config.reconfig import reconfigured

BASE = "dataDir=data initLimit=5 syncLimit=5 standaloneEnabled=false reconfigEnabled=true zkpy.serverId=1"
TLS = "secureClientPort=2281 ssl.keyStore.location=k ssl.trustStore.location=t"
NARROW = "clientPort=2181 clientPortAddress=127.0.0.1"
LINE = "server.1=a:1:2"


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda _: None)

    def start(keys, end=""):
        (tmp_path / "zoo.cfg").write_text("\n".join([*BASE.split(), *keys.split(), LINE + end]))
        config = load_config("zoo.cfg", {}).config
        return with_membership(config, replace(config.membership, version=1))

    return start


def reconfigure(config, end):
    current = config.membership
    config = with_membership(config, reconfigured(config, current, "", "", LINE + end, current.version + 1))
    record_membership(config, {})
    assert load_config("zoo.cfg", {}).config == config
    return config


@pytest.mark.parametrize(
    ("keys", "ends", "endpoint"),
    [
        (NARROW, ["", ";2181"], ("127.0.0.1", 2181)),
        ("clientPortAddress=127.0.0.1", [";2181", ";2182"], ("127.0.0.1", 2182)),
        (NARROW, [";127.0.0.1:2181", ";127.0.0.1:2181", ";2181"], ("127.0.0.1", 2181)),
        (NARROW, [";a:2181", ";a:2181"], ("127.0.0.1", 2181)),
        (NARROW, ["", ";127.0.0.2:2182", ""], ("127.0.0.2", 2182)),
        ("", [";2181", ";2182", ""], ("", 2182)),
        (TLS, ["", ";127.0.0.1:2281"], ("", None)),
        (TLS, [";2281", ";127.0.0.1:2181"], ("", None)),
        (TLS, [";2181", ";2281"], ("", 2181)),
    ],
)
def test_the_plain_port(start, keys, ends, endpoint):
    config = start(keys, ends[0])
    for end in ends[1:]:
        config = reconfigure(config, end)
    assert (config.client_address, config.client_port) == endpoint


@pytest.mark.parametrize("keys", ["clientPort=2181", NARROW, TLS, f"{TLS} {NARROW}"])
def test_any_two_reconfigs(start, keys):
    for ends in product(["", ";2182", ";127.0.0.2:2181", ";b:2181", ";2281"], repeat=2):
        config = first = start(keys)
        for end in ends:
            config = reconfigure(config, end)
        assert (config.client_port is None) == (first.client_port is None)
        assert config.client_address or not first.client_address


def test_files_that_would_not_load_are_not_put_in_place(start, tmp_path):
    config = start(NARROW)
    text = (tmp_path / "zoo.cfg").read_text()
    membership = reconfigured(config, config.membership, "2=b:1:2;3", "1", "", 2)
    with pytest.raises(ConfigError, match=r"would not start.*id 1 has no server line"):
        record_membership(with_membership(config, membership), {})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("zoo.cfg", text)]


def test_a_joiner_needs_a_client_port_unless_the_leader_has_a_secure_one(start):
    config = start(TLS)
    assert reconfigured(config, config.membership, "2=b:1:2", "", "", 2).voters == {1, 2}
    with pytest.raises(ConfigError, match="needs its client port"):
        reconfigured(start(NARROW), config.membership, "2=b:1:2", "", "", 2)
