"""What a server that nobody has hardened shows to another machine.

Where the caller's address makes no difference, the test is elsewhere:

- security keys and misspelt ones: tests/config/test_load.py
- the modes of data files: tests/storage/test_osdisk.py
- an unauthorised reconfig: tests/system/test_reconfig.py
"""

import os
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from pathlib import Path

import pytest

from tests.harness import protocol
from tests.harness.client import Client, four_letter_word
from tests.harness.waiting import wait_for
from tests.system.test_peers import SEQUELS, claim
from tests.system.trees import assert_kept, create_all

CONF = Path(__file__).resolve().parents[2] / "conf"


@pytest.fixture
def serve(network, tmp_path):
    """Runs `zkpy server` on the first host, until it answers there. Gives the host."""
    host = network.hosts[0]

    def answers():
        with host.entered(), suppress(OSError):
            return four_letter_word(("127.0.0.1", 2181), "srvr")

    def serve(*arguments):
        command = [*host.prefix, sys.executable, "-m", "zkpy", "server", *arguments]
        environ = {"PATH": os.environ["PATH"], "HOME": tmp_path}
        stack.callback(stack.enter_context(subprocess.Popen(command, env=environ, cwd=tmp_path)).kill)
        wait_for(answers, "the server to answer")
        return host

    with ExitStack() as stack:
        yield serve


def listening_addresses(host):
    table = subprocess.check_output([*host.prefix, "ss", "-Hltn"], text=True)
    return {row.split()[3].rpartition(":")[0].strip("[]").replace("*", "::") for row in table.splitlines()}


@pytest.mark.parametrize("shipped", [None, "zoo.cfg", "zoo1.cfg"])
def test_with_no_config_or_a_shipped_one_every_port_is_on_loopback(serve, tmp_path, shipped):
    shutil.copytree(CONF, tmp_path / "conf")
    host = serve(*[f"conf/{shipped}"] if shipped else [])
    assert {ip_address(address).is_loopback for address in listening_addresses(host)} == {True}
    with pytest.raises(ConnectionRefusedError):
        four_letter_word((host.host, 2181), "ruok")


def test_a_users_own_config_binds_as_under_zookeeper(serve, tmp_path):
    (tmp_path / "zoo.cfg").write_text("dataDir=data\nclientPort=2181\n")
    assert four_letter_word((serve("zoo.cfg").host, 2181), "ruok") == "imok"


def java_random_bytes(seed):
    """The first 16 of java.util.Random."""
    state, words = seed ^ 0x5DEECE66D, []
    for _ in range(4):
        state = (state * 0x5DEECE66D + 11) % (1 << 48)
        words.append(state >> 16)
    return struct.pack("<4I", *words)


def test_a_sessions_id_is_not_enough_to_take_it_or_to_disturb_it(network, make_cluster):
    assert java_random_bytes(0)[:4] == struct.pack("<i", -1155484576)
    cluster = make_cluster(3, **network.places())
    with network.hosts[0].entered():
        owner, other = cluster.servers[0].client(), cluster.servers[0].client()
    with owner, other:
        zookeepers = java_random_bytes(owner.session_id ^ 0xB3415C00)
        for server in cluster.servers:
            for password in (zookeepers, other.password, bytes(16), b""):
                with Client(server.address, session_id=owner.session_id, password=password) as stranger:
                    assert stranger.session_id == 0
                owner.ok(protocol.sync("/"))
        with owner.reattach(cluster.servers[1].address) as moved:
            assert moved.session_id == owner.session_id


def test_a_stranger_that_claims_a_members_id_gets_no_byte(network, make_cluster):
    cluster = make_cluster(3, **network.places())
    *targets, member = cluster.servers
    member.stop()
    paths = create_all(cluster.leader(), ["/secret"])
    # At the member's own address too: only hearing the nonce there counts.
    for place in (network.clients, network.hosts[2]):
        with ExitStack() as stack, place.entered():
            calls = [
                call
                for target in targets
                for sequel in (SEQUELS["a guessed nonce"], SEQUELS["a request for all data"])
                for call in claim(stack, target, member.id, sequel)
            ]
            assert [call.read_until_closed() for call in calls] == [b""] * 8
    assert all(f"Turning away {network.clients.host} from a peer port" in each.log() for each in targets)
    assert_kept(targets, paths)


def test_a_member_may_call_from_another_address_than_its_own(network, make_cluster):
    for host in network.hosts:
        subnet = host.host.rpartition(".")[0]
        source = f"{subnet}.{100 + host.number}"
        host.ip(f"address add {source}/24 dev eth0", f"route replace {subnet}.0/24 dev eth0 src {source}")
    with network.hosts[2].entered(), socket.socket(type=socket.SOCK_DGRAM) as trial:
        trial.connect((network.hosts[0].host, 9))
        assert trial.getsockname()[0] == source
    cluster = make_cluster(3, **network.places())
    assert_kept(cluster.servers, create_all(cluster.leader(), ["/a"]))


def test_a_wildcard_is_never_dialled(network, make_cluster):
    cluster = make_cluster(3, start=False, **network.places())
    first, _, last = cluster.servers
    last.config["server.1"] = f"0.0.0.0:{first.quorum_port}:{first.election_port}"
    # Linux would take such a call to the caller's own machine.
    with network.hosts[2].entered(), socket.create_server(("0.0.0.0", first.election_port)) as local:
        last.start()
        wait_for(lambda: "is a wildcard, which cannot be dialled" in last.log(), "it to give up")
        local.setblocking(False)
        with pytest.raises(BlockingIOError):
            local.accept()


def test_an_observer_that_lists_itself_is_not_let_in(network, make_cluster):
    cluster = make_cluster(3, start=False, **network.places())
    *voters, observer = cluster.servers
    observer.config["server.3"] += ":observer"
    for voter in voters:
        del voter.config["server.3"]
    for server in cluster.servers:
        server.start()
    refusal = "observer 3 is not listed, so it needs a shared secret or sslQuorum"
    wait_for(lambda: all(refusal in voter.log() for voter in voters), "the voters to refuse it")
    create_all(cluster.leader(), ["/secret"])
    assert observer.mode() is None
