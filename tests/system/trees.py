"""Writing znodes, and seeing that every server has them."""

from tests.harness import protocol

_BURST = 500


def create_all(server, paths):
    """Each znode holds its own path."""
    with server.client() as client:
        for path in paths:
            client.ok(protocol.create(path, path))
    return paths


def read_tree(server):
    """{path: (data, Stat)} for all but /zookeeper, after a sync."""
    tree, unread = {}, ["/"]
    with server.client() as client:
        client.ok(protocol.sync("/"))
        while unread:
            burst, unread = unread[:_BURST], unread[_BURST:]
            for path, reply in zip(burst, client.pipeline(map(protocol.get_data, burst)), strict=True):
                tree[path] = reply.value
                if reply.value[1].num_children:
                    children = (f"{path.rstrip('/')}/{n}" for n in client.ok(protocol.get_children(path)))
                    unread += [child for child in children if child != "/zookeeper"]
    return tree


def common_tree(servers):
    first, *others = map(read_tree, servers)
    assert all(other == first for other in others), "the replicas differ"
    return first


def assert_kept(servers, paths):
    tree = common_tree(servers)
    lost = [path for path in paths if path not in tree or tree[path][0] != path.encode()]
    assert not lost, f"{len(lost)} acknowledged writes are lost"


def figure(server, name):
    """A number from `mntr`."""
    return int(dict(line.split("\t") for line in server.word("mntr").splitlines())[f"zk_{name}"])
