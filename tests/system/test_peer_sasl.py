"""The quorum.auth keys, with DIGEST-MD5 and with Kerberos."""

import pytest

from tests.harness import kdc
from tests.system.peer_security import assert_nothing_shown, assert_shut_out, assert_whole, roll

JAAS = "java.security.auth.login.config"
STEPS = [{f"quorum.auth.{key}": "true"} for key in ("enableSasl", "learnerRequireSasl", "serverRequireSasl")]
REQUIRED = STEPS[0] | STEPS[1] | STEPS[2]
PASSWORD = "peer-s3cret"


def digest_file(path, accepted=PASSWORD, own=PASSWORD, server="QuorumServer", learner="QuorumLearner"):
    module = "org.apache.zookeeper.server.auth.DigestLoginModule required"
    path.write_text(
        f'{server} {{ {module} user_peer="{accepted}"; }};\n'
        f'{learner} {{ {module} username="peer" password="{own}"; }};'
    )
    return {JAAS: path}


def test_digest_is_switched_on_under_load(make_cluster, connect, tmp_path):
    cluster = make_cluster(3)
    jaas = digest_file(tmp_path / "jaas", server="In", learner="Out")
    names = {"quorum.auth.server.saslLoginContext": "In", "quorum.auth.learner.saslLoginContext": "Out"}
    roll(connect, cluster, STEPS[0] | jaas | names, *STEPS[1:])
    assert_nothing_shown(cluster, PASSWORD)


def test_a_login_is_required_whichever_end_dials(make_cluster, tmp_path):
    cluster = make_cluster(3, config=REQUIRED | digest_file(tmp_path / "jaas"))
    middle = cluster.servers[1]
    assert_shut_out(cluster, middle, dict.fromkeys(REQUIRED), "it has no SASL login")
    lax = dict.fromkeys(REQUIRED) | STEPS[0] | digest_file(tmp_path / "wrong", own="wrong-s3cret")
    assert_shut_out(cluster, middle, lax, "the SASL login failed: no account 'peer' has that password")
    assert_whole(cluster)
    assert_nothing_shown(cluster, PASSWORD, "wrong-s3cret")


@pytest.mark.skipif(kdc.unavailable() is not None, reason=str(kdc.unavailable()))
def test_kerberos_is_switched_on_under_load(make_cluster, connect, tmp_path):
    with kdc.running_kdc(tmp_path) as realm:

        def jaas(learner):
            path = tmp_path / f"{learner}.jaas"
            path.write_text(realm.jaas("QuorumServer", "server") + realm.jaas("QuorumLearner", learner))
            return {JAAS: path}

        config = {
            "java.security.krb5.conf": realm.krb5_conf,
            "quorum.auth.kerberos.servicePrincipal": "zookeeper/_HOST",
        }
        cluster = make_cluster(3, config=config | STEPS[0] | jaas("server"))
        roll(connect, cluster, REQUIRED)
        assert_shut_out(
            cluster, cluster.servers[1], jaas("alice"), "alice/desk@ZKPY.TEST is in no server line"
        )
        cluster.start()
