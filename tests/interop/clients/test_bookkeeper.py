"""Apache BookKeeper: three bookie processes, and clients, with their metadata in the ensemble."""

from tests.interop.clients import bookies, toolchains

BOOKKEEPER = "org.apache.bookkeeper:bookkeeper-server:4.18.2"


def test_a_ledger_is_fenced_and_recovered_across_a_leader_kill(tmp_path, ensemble, connect, launch, ports):
    java = toolchains.java(tmp_path, "Ledgers.java", toolchains.LOGGER, BOOKKEEPER)
    uri = f"zk+hierarchical://{ensemble.hosts.replace(',', ';')}/ledgers"
    ledgers = launch(*java, "Ledgers", uri)
    assert ledgers.ask("format") == "true"
    bookie_ports = [ports.take() for _ in range(3)]
    for port in bookie_ports:
        config = bookies.write_config(
            tmp_path / f"bookie{port}", port, metadataServiceUri=uri, advertisedAddress="127.0.0.1"
        )
        launch(*java, "org.apache.bookkeeper.server.Main", "--conf", config)
    client = connect(ensemble)
    bookies.wait_until_available(client, bookie_ports)
    ledgers.ask("connect")

    def append(numbers):
        for number in numbers:
            assert ledgers.ask(f"append word{number}") == f"entry {number}"

    ledger = ledgers.ask("create")
    append(range(20))
    ensemble.leader().kill()
    append(range(20, 40))

    assert ledgers.ask(f"closed {ledger}") == "false"
    assert ledgers.ask(f"recover {ledger}").split() == [f"word{number}" for number in range(40)]
    assert ledgers.ask(f"closed {ledger}") == "true"
    assert ledgers.ask("append late") == "BKLedgerFencedException"

    bookies.wait_until_available(client, bookie_ports)
    successor = ledgers.ask("create")
    assert int(successor) > int(ledger)
    append(range(1))
    assert ledgers.ask(f"recover {successor}") == "word0"
