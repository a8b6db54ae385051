"""Hedwig, BookKeeper's old publish-subscribe service, on the bookie and ZooKeeper client of its day."""

from tests.harness.waiting import wait_for
from tests.interop.clients import bookies, toolchains

HEDWIG = "org.apache.bookkeeper:hedwig-server:4.3.2"
TOPIC_OWNER = "/hedwig/standalone/topics/news/hub"


def test_a_subscription_outlives_its_hub(tmp_path, ensemble, connect, launch, ports):
    java = toolchains.java(tmp_path, "Hub.java", HEDWIG)
    client = connect(ensemble)
    client.ensure_path("/ledgers/available")
    port = ports.take()
    # This release refuses its own default for logSizeLimit.
    config = bookies.write_config(tmp_path / "bookie", port, zkServers=ensemble.hosts, logSizeLimit=2**20)
    launch(*java, "org.apache.bookkeeper.proto.BookieServer", "--conf", config)
    bookies.wait_until_available(client, [port])

    hub = launch(*java, "Hub", ensemble.hosts, ports.take())
    hub.tell("subscribe")
    for text in ("one", "two"):
        assert hub.ask(f"publish {text}") == f"published {text}"
    client.sync("/")
    assert client.exists(TOPIC_OWNER)
    hub.kill()
    wait_for(lambda: not client.exists(TOPIC_OWNER), "the topic to lose its hub")

    # The next hub finds the subscription and the topic's ledger through the ensemble.
    hub = launch(*java, "Hub", ensemble.hosts, ports.take())
    for command in ("subscribe", "publish three", "listen"):
        hub.tell(command)
    hub.expect("received three")
    assert hub.lines == ["published three", "received one", "received two", "received three"]
