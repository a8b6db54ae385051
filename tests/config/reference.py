"""Writes the table of keys into docs/configuration.md: python -m tests.config.reference"""

from pathlib import Path

from zkpy.config.keys import HONOURED, KEYS, Idle, Ignored, Refused
from zkpy.config.model import Config
from zkpy.config.show import field_value

PAGE = Path(__file__).resolve().parents[2] / "docs" / "configuration.md"
MARK = "<!-- The rest is generated from zkpy/config/keys.py by: python -m tests.config.reference -->\n"


def current_page():
    sections = [
        _section(
            "Honoured keys",
            "† marks keys that are read from the file only, and ‡ security settings.",
            ("Key", "Default", "Meaning"),
            map(_honoured_row, HONOURED),
        ),
        _section(
            "Refused keys",
            "The server does not start, unless the value is a harmless one.",
            ("Keys", "They ask for", "Harmless values"),
            _unused_rows(Refused),
        ),
        _section(
            "Idle keys",
            "The server starts with a warning, unless the value is a harmless one.",
            ("Keys", "Why they have no effect", "Harmless values"),
            _unused_rows(Idle),
        ),
        _section(
            "Ignored keys",
            "These pass without a word.",
            ("Keys", "Why"),
            (row[:2] for row in _unused_rows(Ignored)),
        ),
    ]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(sections)


def _section(title, introduction, header, rows):
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    return f"\n## {title}\n\n{introduction}\n\n{table}"


def _honoured_row(key):
    value = field_value(Config(data_dir="/"), key.field) if key.field else None
    default = key.default or ("none" if value is None else f"`{key.kind.show(value)}`")
    return f"`{key.name}`{' †' * key.file_only}{' ‡' * key.security}", default, key.meaning


def _unused_rows(kind):
    return [(_code(key.names.split()), key.reason, _code(key.harmless)) for key in KEYS if type(key) is kind]


def _code(words):
    return ", ".join(f"`{word}`" if word else "empty" for word in words)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
