import logging
import re

from zkpy.cli.logs import OneLineFormatter


def formatted(message, *arguments, error=None):
    exc_info = error and (type(error), error, None)
    record = logging.LogRecord("zkpy", logging.WARNING, "", 0, message, arguments, exc_info)
    return OneLineFormatter(3).format(record)


def test_a_clients_text_stays_on_its_line():
    line = formatted("path %s", "/é\n\x1b[2J\u2028")
    assert re.fullmatch(r"[\d-]+ [\d:,]+ (.*)", line)[1] == r"[myid:3] WARNING path /é\n\x1b[2J\u2028"


def test_a_traceback_is_indented():
    assert formatted("failed", error=ValueError("a\nb")).split("\n")[1:] == ["    ValueError: a", "    b"]
