"""What a StatefulSet does to an ensemble, through the entry point of the container image."""

from contextlib import closing

import pytest

from tests.harness import protocol
from tests.harness.waiting import wait_for
from tests.netns.pods import Dns, Pod
from tests.system.trees import assert_kept, create_all


@pytest.fixture
def dns(network):
    with closing(Dns(network.clients.host)) as dns:
        yield dns


@pytest.fixture
def pods(network, dns, tmp_path):
    pods = [Pod(ordinal, tmp_path, node, dns) for ordinal, node in enumerate(network.hosts)]
    yield pods
    for pod in pods:
        pod.kill()
        print(pod.name, pod.log_tail(), sep="\n")


def start_in_order(pods, dns, **environ):
    """A pod starts once the one before is ready, and its name exists once it is ready itself."""
    for pod in pods:
        pod.start(**environ)
        wait_for(pod.ready, f"{pod} to be ready")
        dns.records[pod.name] = pod.host


def wait_until_serving(pods):
    for pod in pods:
        pod.wait_until_serving(30)


def test_an_ordered_start_and_commands_run_in_a_pod(pods, dns):
    start_in_order(pods[:2], dns)
    wait_for(lambda: "waiting for servers [3]" in pods[1].word("wait"), "the second to await the third")
    start_in_order(pods[2:], dns)
    wait_until_serving(pods)
    assert_kept(pods, create_all(pods[0], ["/a"]))
    assert pods[1].execute("zkServer.sh status").stdout.endswith(f"Mode: {pods[1].mode()}\n")
    assert "serverId=2" in pods[1].execute("zkTool.sh check").stdout.splitlines()


def test_a_dns_that_does_not_answer_holds_up_no_probe(pods, dns):
    dns.silent = True
    pods[0].start(RES_OPTIONS="timeout:30 attempts:5")  # The lookup outlasts the wait below.
    wait_for(pods[0].ready, "an answer to ruok")


def test_an_ensemble_forms_once_the_dns_answers(pods, dns):
    dns.silent = True
    start_in_order(pods, dns, RES_OPTIONS="timeout:2 attempts:1")
    dns.silent = False
    wait_until_serving(pods)


def test_pods_come_back_at_new_addresses_and_then_at_each_others(network, pods, dns):
    start_in_order(pods, dns)
    wait_until_serving(pods)
    paths = []
    for pod in pods:
        network.renumber(pod.node, 10 + pod.id)  # First, so that its peers hear no goodbye.
        pod.kill()
        start_in_order([pod], dns)  # Until it is ready, its name has the old address.
        pod.wait_until_serving(30)
        paths += create_all(pod, [f"/{pod.id}"])
    for pod in pods:
        pod.kill()
    for pod, node in zip(pods, network.hosts[1:] + network.hosts[:1], strict=True):
        pod.node = node
        pod.start()
    wait_for(lambda: all(pod.ready() for pod in pods), "the pods to be ready")
    dns.records = {pod.name: pod.host for pod in pods}
    wait_until_serving(pods)
    assert_kept(pods, paths)


def test_a_running_member_follows_its_name_to_a_new_address(network, pods, dns):
    start_in_order(pods, dns)
    wait_until_serving(pods)
    moved = pods[1]
    network.renumber(moved.node, 20)
    wait_for(lambda: moved.mode() is None, "it to lose its peers")
    dns.records[moved.name] = moved.host
    wait_until_serving(pods)
    assert_kept(pods, create_all(moved, ["/a"]))


def test_a_reconfig_outlasts_the_file_that_the_variables_made(pods, dns):
    extra = {"ZOO_CFG_EXTRA": "reconfigEnabled=true skipACL=yes"}
    start_in_order(pods, dns, **extra)
    wait_until_serving(pods)
    first, _, last = pods
    with first.client() as client:
        client.ok(protocol.reconfig(joining=f"server.3={last.name}:2888:3888:observer;2181"))
    wait_for(lambda: ":observer" in last.execute("zkTool.sh check").stdout, "its files to follow")
    last.kill()
    start_in_order([last], dns, **extra)
    wait_for(lambda: last.mode() == "observer", "it to observe again")
