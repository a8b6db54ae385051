"""The one table behind the four-letter words and the AdminServer's commands."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from zkpy.admin import clients, ensemble, settings, status, watches
from zkpy.admin.call import Access, Call, Fields
from zkpy.admin.monitor import figures

OPEN, LOCAL = Access.OPEN, Access.LOCAL

Text = Callable[[Call], str | Iterator[str]]


class Command(NamedTuple):
    """An answer that can be long is an iterator, or holds iterators, and is made in slices."""

    names: str  # Separated by blanks, the primary one first. Those of four letters count in the whitelist.
    access: Access  # Over HTTP.
    fields: Callable[[Call], Fields]
    text: Text | None = None  # If set, its last name is a four-letter word.
    needs_quorum: bool = True
    changes: bool = False
    long: bool = False

    @property
    def name(self) -> str:
        return self.names.split()[0]


def _after(action: Callable[[Call], object], text: Callable[[Call], str]) -> Text:
    def answer(call: Call) -> str:
        action(call)
        return text(call)

    return answer


def _trace_mask(call: Call) -> str:
    return str(call.view.trace_mask)


# fmt: off
COMMANDS = (
    Command("ruok", OPEN, lambda call: {}, lambda call: "imok"),
    Command("wait", OPEN, lambda call: {"waiting_for": call.view.obstacle},
            lambda call: f"{call.view.obstacle or 'serving'}\n", needs_quorum=False),
    Command("is_read_only isro", OPEN, lambda call: {"read_only": call.view.replica.read_only},
            status.isro_text),
    Command("server_stats srvr", OPEN, status.srvr_fields, status.srvr_text),
    Command("monitor mntr", OPEN, lambda call: figures(call.view), status.mntr_text),
    Command("environment env envi", OPEN, settings.envi_fields, settings.envi_text, needs_quorum=False),
    Command("watch_summary wchs", OPEN, watches.summary_fields, watches.summary_text),
    Command("dirs", OPEN, status.dirs_fields, status.dirs_text),
    Command("last_snapshot lsnp", OPEN, status.last_snapshot_fields),

    Command("stats stat", LOCAL,
            lambda call: status.srvr_fields(call) | clients.client_fields(call.view, False),
            status.stat_text, long=True),
    Command("connections cons", LOCAL, lambda call: clients.client_fields(call.view, True),
            lambda call: clients.client_lines(call.view, True), long=True),
    Command("dump", LOCAL, clients.dump_fields, clients.dump_text, long=True),
    Command("watches wchc", LOCAL, watches.by_session_fields, watches.by_session_text, long=True),
    Command("watches_by_path wchp", LOCAL, watches.by_path_fields, watches.by_path_text, long=True),
    Command("hash", LOCAL, status.hash_fields, status.hash_text),
    Command("configuration config conf", LOCAL, settings.conf_fields, settings.conf_text),
    Command("initial_configuration icfg", LOCAL, settings.initial_configuration_fields),
    Command("system_properties sysp", LOCAL, settings.system_properties_fields, needs_quorum=False),
    Command("leader lead", LOCAL, ensemble.leader_fields),
    Command("voting_view", LOCAL, ensemble.voting_view_fields),
    Command("zabstate", LOCAL, ensemble.zabstate_fields, needs_quorum=False),
    Command("observers obsr", LOCAL, ensemble.observers_fields),
    Command("get_trace_mask gtmk", LOCAL, lambda call: {"tracemask": call.view.trace_mask}, _trace_mask,
            needs_quorum=False),

    Command("set_trace_mask stmk", LOCAL, status.set_trace_mask, _after(status.set_trace_mask, _trace_mask),
            needs_quorum=False, changes=True),
    Command("stat_reset srst", LOCAL, status.reset_server,
            _after(status.reset_server, lambda call: "Server stats reset.\n"), changes=True),
    Command("connection_stat_reset crst", LOCAL, clients.reset_connections,
            _after(clients.reset_connections, lambda call: "Connection stats reset.\n"), changes=True),
    # An observer's link keeps no counts, so there are none to reset.
    Command("observer_connection_stat_reset orst", LOCAL, lambda call: {}),
)
# fmt: on

BY_NAME = {name: command for command in COMMANDS for name in command.names.split()}
WORDS = {command.names.split()[-1]: command for command in COMMANDS if command.text}


def is_whitelisted(command: Command, whitelist: frozenset[str] | None) -> bool:
    return whitelist is not None and not whitelist.isdisjoint({"*", *command.names.split()})
