import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from puresasl.client import SASLClient

from zkpy.auth.digest_md5 import DigestAcceptor, DigestInitiator
from zkpy.state.identities import LoginError

ACCOUNTS = {"app": "one", "zoë": "pässword", 'a"b': "密"}


def answered(user="app", password="one"):
    acceptor, initiator = DigestAcceptor(ACCOUNTS), DigestInitiator(user, password)
    return acceptor, initiator, initiator.step(acceptor.step(initiator.step(b"")))


@pytest.mark.parametrize("user", ACCOUNTS)
def test_each_side_proves_the_password(user):
    acceptor, initiator, response = answered(user, ACCOUNTS[user])
    assert acceptor.name is None
    assert initiator.step(acceptor.step(response)) is None
    assert (acceptor.name, initiator.complete) == (user, True)


@pytest.mark.parametrize("user", ["app", "zoë"])
def test_another_implementation_logs_in(user):
    client = SASLClient("zk-sasl-md5", "zookeeper", "DIGEST-MD5", username=user, password=ACCOUNTS[user])
    acceptor = DigestAcceptor(ACCOUNTS)
    client.process(acceptor.step(client.process(acceptor.step(b""))))
    assert (acceptor.name, client.complete) == (user, True)


@pytest.mark.parametrize(("user", "password"), [("app", "two"), ("app", ""), ("nobody", ""), ("", "")])
def test_wrong_credentials(user, password):
    acceptor, _, response = answered(user, password)
    with pytest.raises(LoginError, match="has that password"):
        acceptor.step(response)
    assert acceptor.name is None


def test_a_response_fits_one_challenge_only():
    with pytest.raises(LoginError, match="nonce"):
        answered()[0].step(answered()[2])


def test_an_acceptor_without_the_password_is_found_out():
    with pytest.raises(LoginError, match="does not know"):
        answered()[1].step(b"rspauth=" + b"0" * 32)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 250), st.binary(max_size=5))
def test_a_damaged_response_fails_or_is_the_same_user(offset, inserted):
    acceptor, _, response = answered()
    try:
        acceptor.step(response[:offset] + inserted + response[offset + 1 :])
    except LoginError:
        assert acceptor.name is None
    else:
        assert acceptor.name == "app"
