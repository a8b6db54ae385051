"""zkload's mixed load through real client libraries. They take its -c, -d and -w, and give its figures."""

import functools
import json
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException

from tests.bench import servers, zkload
from tests.harness import apache

KEYS = [f"/load-1000-100/key-{number:08}" for number in range(1000)]
VALUE = bytes(100)
JAVA_SOURCE = Path(__file__).with_name("JavaLoad.java")
JAVA_WARM_UP_S = 4
_warmed = set()


def kazoo(cluster, arguments, seconds, ramp_s=0.0):
    """Blocking calls, whatever the depth, from a thread for each client."""
    hosts, count, _, write_percent = _prepare(cluster, arguments)
    sessions = [KazooClient(hosts[number % len(hosts)]) for number in range(count)]

    def work(session):
        waits_s, draw = [], random.Random(sessions.index(session))
        while (asked_s := time.monotonic()) < from_s + seconds:
            if draw.randrange(100) < write_percent:
                size = session.set(draw.choice(KEYS), VALUE).dataLength
            else:
                size = len(session.get(draw.choice(KEYS))[0])
            if size != len(VALUE):
                raise zkload.LoadFailed(f"kazoo: a value of {size} B")
            if asked_s >= from_s:
                waits_s.append(time.monotonic() - asked_s)
        return waits_s

    try:
        for session in sessions:
            session.start()
        from_s = time.monotonic() + ramp_s
        with ThreadPoolExecutor(count) as pool:
            return _figures([each for waits_s in pool.map(work, sessions) for each in waits_s], seconds)
    except KazooException as error:
        raise zkload.LoadFailed(f"kazoo: {error!r}") from None
    finally:
        for session in sessions:
            session.stop()
            session.close()


def java(cluster, arguments, seconds, ramp_s=0.0):
    """One client JVM serves all turns, so that it is as warm for one build as for another."""
    hosts, *numbers = _prepare(cluster, arguments)
    if arguments not in _warmed:
        _warmed.add(arguments)
        ramp_s += JAVA_WARM_UP_S
    process = _java_process()
    print(",".join(hosts), *numbers, ramp_s, seconds, file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        _java_process.cache_clear()
        raise zkload.LoadFailed(f"the Java client exited with {process.wait()}")
    return _figures([nanoseconds / 1e9 for nanoseconds in json.loads(line)], seconds)


@functools.cache
def _java_process():
    """It ends when its input does."""
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"
    command = ["java", quiet, "-cp", apache.classpath(*apache.ZOOKEEPER), JAVA_SOURCE]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _prepare(cluster, arguments):
    zkload.run(cluster, "-c 1 -n 1")  # makes the keys
    words = arguments.split()
    numbers = [int(words[words.index(flag) + 1]) for flag in ("-c", "-d", "-w")]
    return [server.hosts for server in servers.in_order(cluster)], *numbers


def _figures(waits_s, seconds):
    if not waits_s:
        raise zkload.LoadFailed("nothing was answered")
    waits_s.sort()
    shares = {"p50_ms": 0.5, "p99_ms": 0.99, "max_ms": 1}
    waits_ms = {name: 1000 * waits_s[int(share * (len(waits_s) - 1))] for name, share in shares.items()}
    return {"ops": len(waits_s), "ops_per_s": round(len(waits_s) / seconds)} | waits_ms
