"""The commands that read or write one znode."""

import base64

from zkpy.shell import requests, subtrees
from zkpy.shell.command import Call, Command
from zkpy.shell.errors import CommandError, FatalError, KeeperError, bare, checked
from zkpy.shell.output import hex_dump, list_text, stat_lines, text_of
from zkpy.shell.syntax import integer, parse_acl, version_in
from zkpy.text import permission_letters
from zkpy.wire import codes, opcodes

_TTL_MS_MAX = 2**40 - 1
_LS_HELP = "usage: ls [options] path\n -?   help\n -R   recurse\n -s   stat\n -w   watch"


def _ls(call: Call) -> None:
    if "?" in call.options:
        call.out.line(_LS_HELP)
    if not call.words:
        raise call.command.misused()
    watch = _wants_watch(call, "ls [-w] path")
    if "R" in call.options:
        subtrees.list_all(call, watch)
        return
    reply = call.ask(requests.get_children(call.locate(call.path), watch))
    call.out.line(list_text(sorted(reply.read_texts())))
    call.stat_if_wanted(reply)


def _get(call: Call) -> None:
    watch = _wants_watch(call, "get [-s] [-w] path")
    reply = call.ask(requests.get_data(call.locate(call.path), watch))
    if (data := reply.read_buffer()) is None:
        data = b"null"
    if "x" in call.options:
        call.out.line(hex_dump(data))
    else:
        call.out.line(text_of(base64.b64encode(data) if "b" in call.options else data))
    call.stat_if_wanted(reply)


def _stat(call: Call) -> None:
    watch = _wants_watch(call, "stat [-w] path")
    call.out.lines(stat_lines(call.ask(requests.exists(call.locate(call.path), watch)).read_stat()))


def _wants_watch(call: Call, new_form: str) -> bool:
    if old_form := len(call.words) > 1:
        name = call.command.name
        call.err.line(f"'{name} path [watch]' has been deprecated. Please use '{new_form}' instead.")
    return old_form or "w" in call.options


def _create(call: Call) -> None:
    mode, ttl_ms = _create_mode(call.options)
    data = call.words[1].encode() if len(call.words) > 1 else None
    acl = parse_acl(call.words[2], call.err.line) if len(call.words) > 2 else requests.OPEN_ACL
    # With the sequence number to come, "/" names a child of the chroot.
    path = call.locate(call.path + "1")[:-1] if "s" in call.options else call.locate(call.path)
    if acl:
        reply = call.client.ask(requests.create(path, data, acl, mode, ttl_ms))
    else:
        reply = requests.Reply(codes.INVALID_ACL)
    blamed = call.path if acl else None
    if reply.code == codes.INVALID_ACL:
        call.err.line(bare(reply.code, blamed))
    elif reply.code == codes.EPHEMERAL_ON_LOCAL_SESSION:
        call.err.line("Unable to create ephemeral node on a local session")
    call.err.line(f"Created {call.client.client_path(checked(reply, blamed).read_text())}")
    call.client.owns_ephemerals |= "e" in call.options


def _create_mode(options: dict[str, str]) -> tuple[int, int]:
    ephemeral, sequential, container = (letter in options for letter in "esc")
    if container and (ephemeral or sequential):
        raise CommandError(
            "-c cannot be combined with -s or -e. Containers cannot be ephemeral or sequential."
        )
    if "t" not in options:
        mode = ephemeral * requests.EPHEMERAL + sequential * requests.SEQUENTIAL
        return requests.CONTAINER if container else mode, 0
    if (ttl_ms := integer(options["t"], 64)) is None:
        raise CommandError("-t argument must be a long value")
    if ephemeral or container:
        raise CommandError(f"TTLs cannot be used with {'Ephemeral' if ephemeral else 'Container'} znodes")
    if not 0 < ttl_ms <= _TTL_MS_MAX:
        raise CommandError(f"ttl must be positive and cannot be larger than: {_TTL_MS_MAX}")
    return requests.SEQUENTIAL_WITH_TTL if sequential else requests.WITH_TTL, ttl_ms


def _set(call: Call) -> None:
    data = call.words[1].encode()
    if "b" in call.options:
        try:  # Java needs no padding.
            data = base64.b64decode(data if b"=" in data else data + b"=" * (-len(data) % 4), validate=True)
        except ValueError as error:
            raise FatalError(f"The data is not base64: {error}") from None
    version = version_in(call.options)
    call.stat_if_wanted(call.ask(requests.set_data(call.locate(call.path), data, version)))


def _delete(call: Call) -> None:
    if len(call.words) > 1:
        call.err.line(
            "'delete path [version]' has been deprecated. Please use 'delete [-v version] path' instead."
        )
    version = version_in(call.options)
    call.ask(requests.delete(call.locate(call.path), version))


def _get_acl(call: Call) -> None:
    reply = call.ask(requests.about(opcodes.GET_ACL, call.locate(call.path)))
    for entry in reply.read_acl():
        letters = permission_letters(entry.perms)
        call.out.line(f"'{entry.scheme.translate(_CSV)},'{entry.id.translate(_CSV)}\n: {letters}")
    call.stat_if_wanted(reply)


# Java prints an id through jute's CSV format.
_CSV = {ord(character): f"%{ord(character):02X}" for character in "\0\n\r,}%"}


def _set_acl(call: Call) -> None:
    acl = parse_acl(call.words[1], call.err.line)
    version = version_in(call.options)
    path = call.locate(call.path)
    if "R" in call.options:
        subtrees.set_all_acls(call, acl, version)
    elif acl:
        call.stat_if_wanted(call.ask(requests.set_acl(path, acl, version)))
    else:
        raise KeeperError(codes.INVALID_ACL, None)


def _sync(call: Call) -> None:
    code = call.client.ask(requests.about(opcodes.SYNC, call.locate(call.path))).code
    call.out.line(f"Sync has failed. rc={code}" if code else "Sync is OK")


def _count_descendants(call: Call) -> None:
    reply = call.ask(requests.about(opcodes.GET_ALL_CHILDREN_NUMBER, call.locate(call.path)))
    call.out.line(str(reply.read_int()))


_GET_DETAILS = """
 -b   Output data in base64 format
 -s   Print znode stats additionally
 -w   Watch for changes on the znode
 -x   Output data in hexdump format
"""
_SET_DETAILS = """
 -b         Supply data in base64 format
 -s         Print znode stats additionally
 -v <arg>   Set with an expected version
"""

COMMANDS = (
    Command("ls", "[-s] [-w] [-R] path", _ls, "? s w R", words_min=0),
    Command("get", "[-s] [-w] [-b] [-x] path", _get, "s w b x", details=_GET_DETAILS),
    Command("stat", "[-w] path", _stat, "w"),
    Command("create", "[-s] [-e] [-c] [-t ttl] path [data] [acl]", _create, "s e c t:"),
    Command("set", "path data [-s] [-v version] [-b]", _set, "s v: b", words_min=2, details=_SET_DETAILS),
    Command("delete", "[-v version] path", _delete, "v:"),
    Command("getAcl", "[-s] path", _get_acl, "s"),
    Command("setAcl", "[-s] [-v version] [-R] path acl", _set_acl, "s v: R", words_min=2),
    Command("sync", "path", _sync),
    Command("getAllChildrenNumber", "path", _count_descendants),
)
