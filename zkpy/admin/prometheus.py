"""The figures in Prometheus's text format. Importing this takes a while, so it waits for the first scrape."""

import resource
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.registry import Collector

from zkpy.admin.monitor import measure
from zkpy.admin.view import ServerView

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_QUANTILES = (0.5, 0.9, 0.99)


def _single(name: str, kind: str, value: float) -> Metric:
    metric = Metric(name, name, kind)
    metric.add_sample(name, {}, value)
    return metric


class _Collector(Collector):
    def __init__(self, view: ServerView) -> None:
        self._view = view

    def collect(self) -> Iterator[Metric]:
        gauges, counters, summaries = measure(self._view)
        yield from (_single(name, "gauge", value) for name, value in gauges.items())
        # The library would add _total to a counter's name, and dashboards know ZooKeeper's, which lack it.
        yield from (_single(name, "unknown", value) for name, value in counters.items())
        for name, summary in summaries.items():
            metric = Metric(name, name, "summary")
            for fraction, value in zip(_QUANTILES, summary.quantiles(_QUANTILES), strict=False):
                metric.add_sample(name, {"quantile": str(fraction)}, value)
            metric.add_sample(f"{name}_count", {}, summary.count)
            metric.add_sample(f"{name}_sum", {}, summary.sum)
            yield metric
        # In place of the JVM's figures. The library's own collector lists every descriptor.
        yield _single("process_cpu_seconds_total", "unknown", time.process_time())
        with suppress(FileNotFoundError):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            yield _single("process_resident_memory_bytes", "gauge", pages * resource.getpagesize())


def exposition(view: ServerView) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Collector(view))
    return generate_latest(registry)
