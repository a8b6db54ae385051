"""Writing to the user, in zkCli's formats. A pipe gets the text as it is, a terminal no control codes."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from zkpy.shell.batches import batches
from zkpy.text import hex_id, java_date, printable
from zkpy.wire.stat import Stat

_BETWEEN_BREAKS = re.compile(r"[^\n\t]+")
_WRITE_CHARS_MAX = 64 << 10


class Output:
    """Events come from another thread, so each write is whole and flushed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.is_terminal = stream.isatty()
        self._lock = threading.Lock()

    def write(self, text: str) -> None:
        if self.is_terminal:
            text = _BETWEEN_BREAKS.sub(lambda match: printable(match[0]), text)
        with self._lock:
            self._stream.write(text)
            self._stream.flush()

    @contextmanager
    def diverted(self, stream: TextIO) -> Iterator[None]:
        with self._lock:
            usual, self._stream = self._stream, stream
        try:
            yield
        finally:
            with self._lock:
                self._stream = usual

    def line(self, text: str) -> None:
        self.write(text + "\n")

    def lines(self, lines: Iterable[str]) -> None:
        for some in batches(lines, len, _WRITE_CHARS_MAX):
            self.line("\n".join(some))


def text_of(data: bytes | None) -> str:
    return "null" if data is None else data.decode(errors="replace")


def list_text(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def stat_lines(stat: Stat) -> list[str]:
    return [
        f"cZxid = {hex_id(stat.czxid)}",
        f"ctime = {java_date(stat.ctime)}",
        f"mZxid = {hex_id(stat.mzxid)}",
        f"mtime = {java_date(stat.mtime)}",
        f"pZxid = {hex_id(stat.pzxid)}",
        f"cversion = {stat.cversion}",
        f"dataVersion = {stat.version}",
        f"aclVersion = {stat.aversion}",
        f"ephemeralOwner = {hex_id(stat.ephemeral_owner)}",
        f"dataLength = {stat.data_length}",
        f"numChildren = {stat.num_children}",
    ]


def hex_dump(data: bytes) -> str:
    if not data:
        return ""
    rule = f"+{'-' * 8}+{'-' * 49}+{'-' * 16}+"
    lines = [f"{'':9}+{'-' * 49}+", f"{'':9}|{''.join(f'{column:3x}' for column in range(16))} |", rule]
    for offset in range(0, len(data), 16):
        row = data[offset : offset + 16]
        lines.append(f"|{offset:08x}| {row.hex(' '):47} |{re.sub(rb'[^ -~]', b'.', row).decode():16}|")
    return "\n".join([*lines, rule])
