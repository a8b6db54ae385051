import pytest

from tests.harness import kdc
from zkpy.auth.peer_sasl import PeerSasl
from zkpy.config.model import Config
from zkpy.state.identities import LoginError

DIGEST = """QuorumServer { Module required user_peer="one"; };
QuorumLearner { Module required username="peer" password="one"; };"""


@pytest.fixture(params=["digest", "kerberos"])
def sasl(request, tmp_path, monkeypatch):
    config, path = Config(data_dir="/", quorum_service_principal="zookeeper/_HOST"), tmp_path / "jaas"
    if request.param == "digest":
        path.write_text(DIGEST)
        yield PeerSasl(config, str(path))
        return
    if reason := kdc.unavailable():
        pytest.skip(reason)
    with kdc.running_kdc(tmp_path) as realm:
        monkeypatch.setenv("KRB5_CONFIG", str(realm.krb5_conf))
        path.write_text(realm.jaas("QuorumServer", "server") + realm.jaas("QuorumLearner", "server"))
        yield PeerSasl(config, str(path))


def log_in(initiator, acceptor):
    token = b""
    while not initiator.complete and (token := initiator.step(token)) is not None:
        token = acceptor.step(token)
    return acceptor.name


def test_a_login_is_good_for_one_link_and_direction(sasl):
    assert log_in(sasl.initiator("127.0.0.1", "2.1.aa"), sasl.acceptor("2.1.aa"))
    for other in ("1.2.aa", "2.3.aa", "2.1.bb"):
        with pytest.raises(LoginError):
            log_in(sasl.initiator("127.0.0.1", "2.1.aa"), sasl.acceptor(other))
