"""The commands about this session: its logins, watches and ephemerals."""

from zkpy.shell import requests
from zkpy.shell.command import Call, Command
from zkpy.shell.errors import FatalError, KeeperError, checked
from zkpy.shell.output import list_text
from zkpy.shell.requests import Request, Watch
from zkpy.shell.syntax import check_path
from zkpy.version import FULL_VERSION
from zkpy.wire import codes, opcodes
from zkpy.wire.jute import pack_int

# By option, the first of which wins: the watcher type on the wire, and the watches that it means.
_WATCHER_TYPES = {
    "c": (1, [Watch.CHILD]),
    "d": (2, [Watch.DATA, Watch.EXISTS]),
    "p": (4, [Watch.PERSISTENT]),
    "r": (5, [Watch.PERSISTENT_RECURSIVE]),
    "a": (3, list(Watch)),
}
_REMOVAL_EVENTS = {
    Watch.DATA: "DataWatchRemoved",
    Watch.EXISTS: "DataWatchRemoved",
    Watch.CHILD: "ChildWatchRemoved",
    Watch.PERSISTENT: "PersistentWatchRemoved",
    Watch.PERSISTENT_RECURSIVE: "PersistentWatchRemoved",
}


def _add_auth(call: Call) -> None:
    # A refusal shows as an AuthFailed event. The wait puts that before the next command.
    call.client.wait_for(call.client.add_auth_async(call.words[0], "".join(call.words[1:2])))


def _who_am_i(call: Call) -> None:
    reply = call.ask(Request(opcodes.WHO_AM_I), "")
    call.out.line("Auth scheme: User")
    call.out.lines(f"{reply.read_text()}: {reply.read_text()}" for _ in range(reply.read_int()))


def _get_ephemerals(call: Call) -> None:
    # As in the Java client, the chroot plays no part.
    prefix = check_path(call.path) if call.words else "/"
    reply = checked(call.client.ask(requests.about(opcodes.GET_EPHEMERALS, prefix)), None)
    call.out.line(list_text(reply.read_texts()))


def _add_watch(call: Call) -> None:
    # Despite its usage text, zkCli's default is the mode that was last given.
    mode = call.options.get("m", call.remembered.get("watch mode", "PERSISTENT_RECURSIVE")).upper()
    if len(call.words) > 1 or mode not in ("PERSISTENT", "PERSISTENT_RECURSIVE"):
        raise call.command.misused()
    call.remembered["watch mode"] = mode
    call.ask(requests.add_watch(call.client.server_path(check_path(call.path, FatalError)), Watch[mode]))


def _remove_watches(call: Call) -> None:
    client, path = call.client, call.locate(call.path)
    watcher_type, kinds = _WATCHER_TYPES[next((each for each in _WATCHER_TYPES if each in call.options), "a")]
    reply = client.ask(requests.about(opcodes.REMOVE_WATCHES, path, pack_int(watcher_type)))
    if "l" not in call.options:
        checked(reply, call.path)
    if not (removed := client.watches.remove(path, kinds)):
        raise KeeperError(codes.NO_WATCHER, call.path)
    for event in dict.fromkeys(_REMOVAL_EVENTS[kind] for kind in removed):
        client.announce("SyncConnected" if client.connected else "Disconnected", event, path)


def _version(call: Call) -> None:
    if call.words:
        raise call.command.misused()
    call.out.line(f"ZooKeeper CLI version: {FULL_VERSION}")


_ADD_WATCH_USAGE = (
    "[-m mode] path # optional mode is one of [PERSISTENT, PERSISTENT_RECURSIVE]"
    " - default is PERSISTENT_RECURSIVE"
)

COMMANDS = (
    Command("addauth", "scheme auth", _add_auth),
    Command("whoami", "", _who_am_i, None, words_min=0),
    Command("getEphemerals", "path", _get_ephemerals, words_min=0),
    Command("addWatch", _ADD_WATCH_USAGE, _add_watch, "m:"),
    Command("removewatches", "path [-c|-d|-a] [-l]", _remove_watches, "c d p r a l"),
    Command("version", "", _version, words_min=0),
    Command("close", "", lambda call: call.client.end(), None, words_min=0),
)
