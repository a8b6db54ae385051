"""Keeping zoo.cfg and its dynamic file in step with the committed membership, as ZooKeeper does."""

import os
import shutil

import javaproperties

from zkpy.config.member_lines import is_member_line
from zkpy.config.membership import Member, Membership, is_wildcard
from zkpy.config.sources import read_text


def record_membership(zoo_cfg: str, membership: Membership, own: Member) -> None:
    """Each file is replaced whole, and zoo.cfg last, so a crash leaves a config that starts."""
    dynamic = f"{zoo_cfg}.dynamic.{membership.version:x}"
    old = read_text(zoo_cfg)
    elements = list(javaproperties.parse(old))
    keys = {element.key for element in elements if isinstance(element, javaproperties.KeyValue)}
    added = {"dynamicConfigFile": dynamic}
    dropped = set(added)
    if own.client_port is not None:
        dropped.add("clientPort")
        if "clientPortAddress" in keys and is_wildcard(own.client_host or ""):
            added["clientPort"] = str(own.client_port)  # Dropping the address would open every interface.
        else:
            dropped.add("clientPortAddress")
    kept = "".join(
        element.source
        for element in elements
        if not isinstance(element, javaproperties.KeyValue)
        or not (element.key in dropped or is_member_line(element.key))
    )
    # The blank line ends a last line that has no newline, or that is continued.
    new = kept.rstrip("\n") + "\n\n" + javaproperties.dumps(added, timestamp=False, ensure_ascii=False)
    if "dynamicConfigFile" not in keys:
        _replace(f"{zoo_cfg}.bak", old, like=zoo_cfg)
    _replace(dynamic, "".join(f"{line}\n" for line in membership.lines()), like=zoo_cfg)
    _replace(os.path.realpath(zoo_cfg), new, like=zoo_cfg)


def _replace(path: str, text: str, like: str) -> None:
    temporary = f"{path}.tmp"
    with open(temporary, "w", encoding="utf-8", errors="surrogateescape") as file:
        shutil.copymode(like, temporary)  # Before the text, which may hold passwords.
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(temporary, path)
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
