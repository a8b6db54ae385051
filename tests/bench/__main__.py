"""The command line of bin/bench."""

import argparse
import os
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

from tests.bench import (
    churn,
    failover,
    faults,
    footprint,
    greedy,
    growth,
    report,
    speed,
    steady,
    tools,
    variety,
)
from tests.bench.servers import Build
from tests.harness import apache
from tests.harness.cluster import APACHE, ZKPY

SECTIONS = {
    section.__name__.rpartition(".")[2]: section
    for section in (speed, variety, footprint, growth, tools, churn, failover, faults, greedy, steady)
}


def further_build(text):
    label, _, python = text.rpartition("=")
    if not (found := shutil.which(python)):
        raise argparse.ArgumentTypeError(f"cannot run {python}")
    # Not resolved: a virtual environment's interpreter is a link.
    return Build(label or python, ZKPY, os.path.abspath(found))


def parse_options():
    parser = argparse.ArgumentParser(
        prog="bin/bench",
        description="Measure zkpy beside Apache ZooKeeper. Tables go to stdout, progress to stderr.",
        epilog="\n".join(f"{name}: {section.__doc__.splitlines()[0]}" for name, section in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="see below (default: speed)")
    add("--rows", type=lambda text: text.split(","), metavar="A,B", help="only these rows; see --list")
    add("--list", action="store_true", help="name the rows of the sections, and run nothing")
    add("--kind", choices=(ZKPY, APACHE), help="only this kind of server")
    add("--turns", type=int, default=3, help="turns or trials of each row (default: 3)")
    add(
        "--python",
        type=further_build,
        action="append",
        default=[],
        metavar="[LABEL=]PATH",
        help="speed, variety, footprint: also the zkpy installed for this interpreter; repeatable",
    )
    add("--json", type=Path, metavar="FILE", help="speed, variety: save the figures, for tests.bench.plot")
    add(
        "--servers", type=int, metavar="N", help="speed, variety: only this many servers (default: 1, then 3)"
    )
    add("--seconds", type=float, help="the length of a turn (default: 1.5 for speed, else 1)")
    add("--warm-up", type=float, default=40, metavar="S", help="the most for a JVM, per load (default: 40)")
    add("--znodes", type=int, default=1_000_000, help="the size of a large tree (default: a million)")
    add("--minutes", type=float, help="steady, churn: how long (default: 10, 60)")
    options = parser.parse_args()

    options.sections = options.sections or ["speed"]
    options.kinds = [options.kind] if options.kind else [ZKPY, APACHE]
    options.builds = options.python + [Build(report.NAMES[kind], kind) for kind in options.kinds]
    if len({build.label for build in options.builds}) < len(options.builds):
        parser.error("each --python needs a label of its own, other than zkpy and Apache")
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; there are {', '.join(SECTIONS)}")
    rows = [row for name in options.sections for row in SECTIONS[name].ROWS]
    if unknown := set(options.rows or ()) - set(rows):
        parser.error(f"no row {', '.join(unknown)}; there are {', '.join(rows)}")
    if options.turns < 1 or any(
        each is not None and each <= 0 for each in (options.seconds, options.minutes)
    ):
        parser.error("--turns, --seconds and --minutes must be above 0")
    return options


def main():
    options = parse_options()
    if options.list:
        for name in options.sections:
            print(f"{name}: {' '.join(SECTIONS[name].ROWS)}")
        return
    if not shutil.which("cc"):
        sys.exit("The load generator needs a C compiler, cc, on the PATH.")
    compares = APACHE in options.kinds and any(SECTIONS[name].COMPARES for name in options.sections)
    if compares and (reason := apache.unavailable()):
        sys.exit(f"{reason}. To measure zkpy alone, add --kind zkpy.")
    # An orderly exit ends the servers too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    report.setting(with_apache=compares)
    failed = []
    for name in options.sections:
        rows = [row for row in SECTIONS[name].ROWS if row in (options.rows or [row])]
        if rows:
            started_s = time.monotonic()
            try:
                SECTIONS[name].run(rows, options)
            except Exception:  # The rest of a long run is still worth having.
                traceback.print_exc()
                report.paragraph(f"**The {name} section failed.**")
                failed.append(name)
            report.progress(f"{name} took {time.monotonic() - started_s:.0f} s")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
