"""Draws the speed section's ratios from the file that `bin/bench --json` saved."""

import argparse
import json
import math
from html import escape
from pathlib import Path

from tests.bench.report import NAMES, servers
from tests.harness.cluster import APACHE, ZKPY

DEFAULT_OUTPUT = Path(__file__).resolve().parents[2] / "docs" / "speed.svg"
# Middle tones on no background, which read on light and dark pages alike.
INK, COLOURS = "#768390", ("#2f81f7", "#db6d28")
WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW, BAR = 760, 250, 60, 62, 34, 34, 12
TIMES = "\N{MULTIPLICATION SIGN}"


def read_ratios(saved, label):
    """By title, then by number of servers; the largest first."""
    ratios = {}
    for row in saved:
        ours, theirs = (row["figures"].get(name, {}).get("ops_per_s") for name in (label, NAMES[APACHE]))
        if row["section"] == "speed" and ours and theirs:
            ratios.setdefault(row["title"], {})[row["servers"]] = ours / theirs
    return dict(sorted(ratios.items(), key=lambda item: -math.prod(item[1].values())))


def draw(ratios):
    """Bars start from Apache's speed on a scale of doublings, so half and twice are equally long."""
    values = [ratio for row in ratios.values() for ratio in row.values()]
    low, high = min(0, math.floor(math.log2(min(values)))), max(1, math.ceil(math.log2(max(values))))
    sizes = sorted({size for row in ratios.values() for size in row})
    floor = TOP + ROW * len(ratios)
    title = "zkpy's throughput as a multiple of Apache ZooKeeper's"

    def x(ratio):
        return round(LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT), 1)

    parts = [
        f"<title>{title}</title>",
        _text(WIDTH / 2, 20, title, "middle", 'font-size="16" font-weight="600"'),
    ]
    for power in range(low, high + 1):
        at, opacity = x(2**power), 0.25 if power else 1
        parts.append(f'<path d="M{at} {TOP - 4}V{floor}" stroke="{INK}" opacity="{opacity}"/>')
        parts.append(_text(at, floor + 18, f"{2**power:g}{TIMES}" if power else "Apache", "middle"))
    for index, (size, colour) in enumerate(zip(sizes, COLOURS, strict=False)):
        parts.append(_bar(LEFT + 110 * index, LEFT + 110 * index + BAR, 34, colour))
        parts.append(_text(LEFT + 110 * index + 18, 45, servers(size)))
        for number, row in enumerate(ratios.values()):
            if ratio := row.get(size):
                y = TOP + ROW * number + (ROW - (BAR + 1) * len(sizes)) / 2 + (BAR + 1) * index
                parts.append(_bar(*sorted((x(1), x(ratio))), y, colour))
                style = f'font-size="11" font-weight="600" fill="{colour}"'
                parts.append(
                    _text(x(max(1, ratio)) + 5, y + 10, f"{ratio:.{1 + (ratio < 2)}f}{TIMES}", more=style)
                )
    for number, name in enumerate(ratios):
        parts.append(_text(LEFT - 12, TOP + ROW * number + ROW / 2 + 4, name, "end"))
    size = f'width="{WIDTH}" height="{floor + BOTTOM}" viewBox="0 0 {WIDTH} {floor + BOTTOM}"'
    font = f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{INK}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>', *parts, "</svg>\n"]
    )


def _text(x, y, words, anchor="start", more=""):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def _bar(left, right, y, colour):
    return f'<rect x="{left}" y="{y}" width="{right - left:.1f}" height="{BAR}" rx="2" fill="{colour}"/>'


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.plot", description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--build", default=NAMES[ZKPY], metavar="LABEL", help="the build to draw (default: zkpy)"
    )
    parser.add_argument("--output", type=Path, default=DEFAULT_OUTPUT, help="default: docs/speed.svg")
    options = parser.parse_args()
    if not (ratios := read_ratios(json.loads(options.file.read_text()), options.build)):
        parser.error(f"{options.file} has no speed row with figures for both {options.build} and Apache")
    options.output.write_text(draw(ratios), encoding="utf-8")


if __name__ == "__main__":
    main()
