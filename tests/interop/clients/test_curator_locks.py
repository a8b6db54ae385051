"""The inspector names the same holders as Curator's own recipes do."""

from tests.harness.waiting import wait_for
from tests.inspector.asking import ask
from tests.interop.clients import toolchains

# For each path: its contenders in order, how many of them hold, and a word of the recipe's name.
LINES = {
    "mutex": (["mutex"] * 3, 1, "InterProcessMutex"),
    "readers": (["read", "read", "write", "read"], 2, "ReadWriteLock"),
    "writer": (["write", "read"], 1, "ReadWriteLock"),
    "both": (["both", "read"], 1, "ReadWriteLock"),
    "latch": (["latch"] * 2, 1, "LeaderLatch"),
    "selector": (["selector"] * 2, 1, "LeaderSelector"),
    "roomy": (["semaphore"] * 2, 2, "SemaphoreV2"),
    "crowded": (["semaphore"] * 4, 2, "SemaphoreV2"),
}


def test_holders_and_queues(make_cluster, launch, tmp_path):
    server = make_cluster().leader()
    program = launch(
        *toolchains.java(tmp_path, "Contenders.java", *toolchains.CURATOR), "Contenders", server.hosts
    )

    def line(path):
        locks = ask(server, "locks", path=f"/{path}")["locks"]
        parts = [
            [each["identifier"] for lock in locks for each in lock[part]] for part in ("holders", "queue")
        ]
        return [list(dict.fromkeys(names)) for names in parts]

    holders = []
    for path, (recipes, held, word) in LINES.items():
        names = [f"{path}{number}" for number in range(len(recipes))]
        for count, (recipe, name) in enumerate(zip(recipes, names, strict=True), 1):
            program.tell(f"{recipe} /{path} {name}")
            if count <= held:
                program.expect(name)
            expected = [names[: min(count, held)], names[held:count]]
            wait_for(lambda path=path, expected=expected: line(path) == expected, f"the line {expected}")
        holders += names[:held]
        (lock,) = ask(server, "locks", path=f"/{path}")["locks"]
        assert (lock["path"], word in lock["recipe"]) == (f"/{path}", True)
    assert program.lines == holders
    # By now the first waiter has made the lease that it does not hold yet.
    wait_for(lambda: ask(server, "children", path="/crowded/leases")["total"] == 3, "a third lease")
    assert line("crowded") == [["crowded0", "crowded1"], ["crowded2", "crowded3"]]
