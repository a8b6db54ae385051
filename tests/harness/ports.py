"""TCP ports that stay ours while their server is down."""

import random
import socket

# Below the ephemeral ports of Linux, macOS and the BSDs, so no outgoing connection can take one.
CANDIDATES = range(10_000, 32_000)


class Ports:
    """Each port is claimed by holding the UDP port of the same number.

    Parallel test runs see each other's claims, and a claim ends with its process.
    """

    def __init__(self):
        self._claims = []

    def take(self):
        for port in random.SystemRandom().sample(CANDIDATES, 200):
            claim = socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind(("127.0.0.1", port))
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", port))
            except OSError:
                claim.close()
                continue
            self._claims.append(claim)
            return port
        raise OSError(f"found no free port in {CANDIDATES}")

    def release(self):
        while self._claims:
            self._claims.pop().close()
