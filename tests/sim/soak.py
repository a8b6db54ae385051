"""Runs random simulations of a cluster: a range of seeds, or one seed with its log."""

import argparse
import gc
import logging
import multiprocessing
import sys
import time
from collections import Counter

from tests.sim.simulation import Simulation


def _try(seed):
    started_s = time.process_time()
    try:
        coverage, failure = Simulation(seed).run(), None
    except Exception as error:
        coverage, failure = Counter(), (getattr(error, "check", type(error).__name__), str(error))
    gc.collect(0)
    return seed, coverage, failure, time.process_time() - started_s


def _prepare():
    logging.disable()
    gc.disable()  # A run's garbage is collected in one go, after it.


def soak(seeds, processes, failures_max):
    coverage, failures, costs_s = Counter(), Counter(), []
    with multiprocessing.Pool(processes, _prepare, maxtasksperchild=50) as pool:
        for seed, counts, failure, cost_s in pool.imap(_try, seeds, chunksize=10):
            coverage.update(counts)
            costs_s.append(cost_s)
            if failure:
                failures[failure[0]] += 1
                print(f"seed {seed}: {failure[1]:.400}", flush=True)
                if failures.total() == failures_max:
                    break
    for name, count in sorted(coverage.items(), key=lambda item: (item[0].startswith("fault"), item[0])):
        print(f"{count:>10}  {name}")
    mean_ms, most_ms = 1000 * sum(costs_s) / len(costs_s), 1000 * max(costs_s)
    print(f"{len(costs_s)} seeds, {mean_ms:.0f} ms of CPU each, {most_ms:.0f} at most")
    print(f"{failures.total()} failed: {dict(failures)}" if failures else "None failed")
    return bool(failures)


def replay(seed, with_messages):
    simulation = Simulation(seed)
    cluster = simulation.cluster

    def stamp(record):
        own = record.name.startswith("zkpy") and cluster.running
        record.stamp = f"{cluster.timeline.now_s:9.4f} {own or ''!s:8}"
        return True

    def show(sender, receiver, message, watcher=cluster.network.watcher):
        logging.info("%d -> %d %.200r", sender, receiver, message)
        watcher(sender, receiver, message)

    handler = logging.StreamHandler(sys.stdout)
    handler.addFilter(stamp)
    logging.basicConfig(level=logging.INFO, format="%(stamp)s %(message)s", handlers=[handler])
    if with_messages:
        cluster.network.watcher = show
    print(cluster.bounds, cluster.storage_settings, sep="\n")
    simulation.run()
    print(f"Seed {seed} passed, after {cluster.timeline.scheduled} events")


def main():
    parser = argparse.ArgumentParser(prog="bin/soak", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--seeds", type=int, default=1000, help="how many seeds (default: 1000)")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    parser.add_argument("--failures", type=int, default=20, help="stop after this many (default: 20)")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run one seed, and print its log")
    parser.add_argument("--messages", action="store_true", help="with --replay: print peers' messages too")
    options = parser.parse_args()
    if options.replay is not None:
        return replay(options.replay, options.messages)
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    return soak(range(options.first, options.first + options.seeds), options.processes, options.failures)


if __name__ == "__main__":
    sys.exit(main())
