"""Bookies, of BookKeeper 4.3 and 4.18 alike."""

from tests.harness.waiting import wait_for


def write_config(folder, port, **settings):
    """Write the file of a small bookie, and return its path."""
    folder.mkdir()
    settings |= {
        "bookiePort": port,
        "allowLoopback": "true",
        # Naming an interface stops the wildcard bind. This one has the address of the machine's name.
        "listeningInterface": "default",
        "journalDirectory": folder / "journal",
        "ledgerDirectories": folder / "ledgers",
        "journalPreAllocSizeMB": 1,
        "diskUsageThreshold": 0.9999,
        "diskUsageWarnThreshold": 0.999,
        "zkTimeout": 60_000,
        "zkRetryBackoffStartMs": 100,
        "zkRetryBackoffMaxMs": 500,
    }
    path = folder / "bookie.conf"
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


def wait_until_available(client, ports):
    expected = {f"127.0.0.1:{port}" for port in ports}

    def available():
        return set(client.retry(client.get_children, "/ledgers/available")) - {"readonly"}

    wait_for(lambda: available() == expected, f"the bookies {expected}", 90)
