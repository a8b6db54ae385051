"""Many znodes, made quickly."""

from itertools import islice

from tests.harness import protocol

PER_MULTI = 500
MULTIS_IN_FLIGHT = 4


def create_all(client, paths, data=b"", flags=protocol.PERSISTENT):
    creates = (protocol.create(path, data, flags) for path in paths)
    multis = map(protocol.multi, _batches(creates, PER_MULTI))
    for batch in _batches(multis, MULTIS_IN_FLIGHT):
        for reply in client.pipeline(batch):
            if reply.err or reply.value[0].op == protocol.Op.ERROR:
                raise AssertionError(f"could not create znodes: {reply}")


def grow_tree(server, count):
    """`count` znodes of 100 bytes, a thousand to a parent."""
    with server.client(timeout_s=120) as client:
        create_all(client, ["/tree", *(f"/tree/{number}" for number in range(count // 1000 + 1))])
        create_all(client, (f"/tree/{number // 1000}/znode-{number}" for number in range(count)), bytes(100))
        client.ok(protocol.CLOSE_SESSION)


def _batches(items, size):
    while batch := list(islice(items, size)):
        yield batch
