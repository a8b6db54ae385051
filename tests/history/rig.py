"""A real server, a raw client, and the two commands run in this process."""

import json

from click.testing import CliRunner

from tests.harness import protocol
from tests.harness.protocol import Op
from tests.harness.waiting import wait_for
from zkpy.cli.main import main
from zkpy.replica.replay import replay
from zkpy.storage.onlooker import look


def container(path):
    return protocol.create(path, b"", protocol.CONTAINER, op=Op.CREATE_CONTAINER)


def with_ttl(path, ttl_ms):
    return protocol.create(path, b"", protocol.TTL, op=Op.CREATE_TTL, ttl_ms=ttl_ms)


class Rig:
    def __init__(self, cluster):
        self.cluster = cluster
        self.server = cluster.servers[0]
        self.client = self.server.client(timeout_ms=60_000)

    def do(self, *requests):
        """Returns the last one's zxid, as the commands take it."""
        replies = self.client.pipeline(requests)
        assert [reply.err for reply in replies] == [0] * len(replies)
        return hex(replies[-1].zxid)

    def run(self, *arguments, status=0, **options):
        result = CliRunner().invoke(
            main, [*arguments, "--config", str(self.server.zoo_cfg)], catch_exceptions=False, **options
        )
        assert result.exit_code == status, result.output
        return result.output

    def recover(self, path, at, *more, **options):
        return self.run("recover", path, "--at", at, "--yes", *more, **options)

    def events(self, path, *more):
        return json.loads(self.run("history", path, "--json", *more))["events"]

    def look(self):
        return look(str(self.server.data_dir), str(self.server.data_dir))

    def znodes(self):
        """Whatever their ACLs: by path, the data, ACL and kind."""
        with self.look() as onlooker:
            state = replay(*onlooker.state_at(onlooker.last_zxid))
        return {path: (znode.data, znode.acl.encoded, znode.kind) for path, znode in state.znodes.items()}

    def delete_all(self, path):
        doomed = [each for each in self.znodes() if (each + b"/").startswith(path.encode() + b"/")]
        return self.do(*(protocol.delete(each) for each in reversed(doomed)))

    def next_number(self, parent):
        return int(self.client.ok(protocol.create(f"{parent}/n-", flags=protocol.SEQUENTIAL))[-10:])

    def issue(self, parent, count):
        """Uses up sequence numbers, and leaves no children."""
        for start in range(0, count, 500):
            creates = [protocol.create(f"{parent}/n-", flags=protocol.SEQUENTIAL)] * min(500, count - start)
            self.do(*(protocol.delete(reply.value) for reply in self.client.pipeline(creates)))

    def wait_until_gone(self, path):
        wait_for(lambda: self.client.call(protocol.exists(path)).err, f"{path} to go")
