"""Choosing who leads."""

_TRIES = 10


def start_with_last_leading(cluster):
    """Among equal logs the highest id wins, so other leaders are restarted until it has."""
    for _ in range(_TRIES):
        cluster.start()
        if (leader := cluster.leader()) is cluster.servers[-1]:
            return
        leader.stop()
        cluster.leader()
    raise AssertionError(f"{cluster.servers[-1]} has not won any of {_TRIES} elections")
