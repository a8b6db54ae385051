"""The command line of bin/bench."""

import argparse
import shutil
import signal
import sys

from tests.bench import churn, failover, faults, greedy, report, speed, steady
from tests.harness import apache
from tests.harness.cluster import APACHE, ZKPY

SECTIONS = {
    "speed": speed,
    "failover": failover,
    "faults": faults,
    "greedy": greedy,
    "steady": steady,
    "churn": churn,
}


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
    add("--all", action="store_true", help="speed: every load, not only those with a floor")
    add("--servers", type=int, metavar="N", help="speed: only this many servers (default: 1, then 3)")
    add("--seconds", type=float, default=1.5, help="speed: the length of a turn (default: 1.5)")
    add("--warm-up", type=float, default=40, metavar="S", help="the most for a JVM, per load (default: 40)")
    add("--znodes", type=int, default=1_000_000, help="the size of a large tree (default: a million)")
    add("--minutes", type=float, help="steady, churn: how long (default: 10, 60)")
    options = parser.parse_args()

    options.sections = options.sections or ["speed"]
    options.kinds = [options.kind] if options.kind else [ZKPY, APACHE]
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; there are {', '.join(SECTIONS)}")
    rows = [row for name in options.sections for row in SECTIONS[name].ROWS]
    if unknown := set(options.rows or ()) - set(rows):
        parser.error(f"no row {', '.join(unknown)}; there are {', '.join(rows)}")
    if options.turns < 1 or options.seconds <= 0:
        parser.error("--turns and --seconds must be above 0")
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
    for name in options.sections:
        rows = [row for row in SECTIONS[name].ROWS if row in (options.rows or [row])]
        if rows:
            SECTIONS[name].run(rows, options)


main()
