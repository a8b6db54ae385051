"""The Spring XD pattern on Curator (java/Xd.java), with every admin and container a process of its own."""

from kazoo.exceptions import NoNodeError

from tests.harness.waiting import wait_for
from tests.interop.clients import toolchains

ALLOCATED = "/xd/deployments/modules/allocated"


def running(client):
    """The modules that each container says it runs; None if the tree changed under us."""
    try:
        return {
            container: {
                module
                for module in client.get_children(f"{ALLOCATED}/{container}")
                if client.exists(f"{ALLOCATED}/{container}/{module}/status")
            }
            for container in client.get_children(ALLOCATED)
        }
    except NoNodeError:
        return None


def test_deployments_outlive_containers_supervisors_and_servers(tmp_path, ensemble, connect, launch):
    java = toolchains.java(tmp_path, "Xd.java", *toolchains.CURATOR)
    client = connect(ensemble)

    def start(role, name):
        return launch(*java, "Xd", role, ensemble.hosts, name)

    def wait_until(condition, what):
        wait_for(lambda: condition(client.retry(running, client) or {}), what, 60)

    supervisor, one, two = start("admin", "first"), start("container", "one"), start("container", "two")
    supervisor.expect("supervising")
    deputy = start("admin", "second")
    one.expect("registered")
    two.expect("registered")
    modules = {"http", "filter", "transform", "log"}
    deputy.tell(f"deploy {' '.join(modules)}")
    wait_until(lambda now: [len(each) for each in now.values()] == [2, 2], "two modules in each container")

    one.kill()
    wait_until(lambda now: now == {"two": modules}, "the dead container's modules to move")
    assert client.get_children("/xd/containers") == ["two"]

    assert deputy.lines == []
    supervisor.kill()
    deputy.expect("supervising")
    deputy.tell("deploy counter")
    modules.add("counter")
    wait_until(lambda now: now == {"two": modules}, "the new supervisor to deploy a module")

    for each in (ensemble, deputy, two):
        each.kill()
    ensemble.start()
    start("admin", "third")
    start("container", "three")
    wait_until(lambda now: now == {"three": modules}, "all modules to run again")
