"""Markdown on stdout, a row as soon as it is known, and progress on stderr."""

import os
import platform
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.harness import apache
from tests.harness.cluster import APACHE, ZKPY
from zkpy.version import __version__

NAMES = {ZKPY: "zkpy", APACHE: "Apache"}


def progress(text):
    print(f"  ... {text}", file=sys.stderr, flush=True)


def heading(text):
    print(f"\n## {text}", flush=True)


def paragraph(text):
    print("\n" + textwrap.fill(" ".join(text.split()), 110), flush=True)


def table(*columns):
    print()
    row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def figure(number):
    """Three digits or so, with no exponent."""
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2 if number >= 1 else 3}f}"


def verdict(met):
    return "yes" if met else "**no**"


def setting(with_apache):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = f"zkpy {__version__} on Python {platform.python_version()}"
    if with_apache:
        java = subprocess.run(["java", "--version"], capture_output=True, text=True, check=True)
        versions += f"; Apache ZooKeeper {apache.VERSION} on {java.stdout.splitlines()[0]}, 1,000 MB heap"
    paragraph(
        f"""{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}),
        {memory_gb:.0f} GB, Linux {platform.release()}, load average {os.getloadavg()[0]:.1f} at the start.
        {versions}. Servers and clients share the machine; fsync is on."""
    )


def servers(size):
    return f"{size} server{'s' * (size > 1)}"
