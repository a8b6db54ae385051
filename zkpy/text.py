"""How paths, ids, addresses, permissions and times are written for people. Any package may import this."""

import time
from datetime import datetime

PERMISSIONS = {"c": 4, "d": 8, "r": 1, "w": 2, "a": 16}  # An ACL's bits, in the order shown.


def printable(text: str) -> str:
    """Escape whatever could break a line, drive a terminal or fail to encode."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_path(path: bytes) -> str:
    return printable(path.decode(errors="replace"))


def hex_id(number: int) -> str:
    """As Java prints a long. A session's id can be negative."""
    return f"{number % 2**64:#x}"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def permission_letters(permissions: int) -> str:
    return "".join(letter for letter, bit in PERMISSIONS.items() if permissions & bit)


def iso_time(time_ms: int, timespec: str = "milliseconds") -> str:
    """Local, with its offset."""
    return datetime.fromtimestamp(time_ms / 1000).astimezone().isoformat(timespec=timespec)


def java_date(time_ms: int) -> str:
    return time.strftime("%a %b %d %H:%M:%S %Z %Y", time.localtime(time_ms // 1000))
