"""How a command fails, in zkCli's words, which scripts search for."""

from zkpy.shell.requests import CONNECTION_LOSS, Reply
from zkpy.wire import codes

EXIT_FAILED = 1
EXIT_BAD_CONFIG = 2
EXIT_UNKNOWN_COMMAND = 127
EXIT_INTERRUPTED = 130

_NAMES = {
    codes.SYSTEM_ERROR: "SystemError",
    codes.RUNTIME_INCONSISTENCY: "RuntimeInconsistency",
    CONNECTION_LOSS: "ConnectionLoss",
    codes.MARSHALLING_ERROR: "MarshallingError",
    codes.UNIMPLEMENTED: "Unimplemented",
    codes.BAD_ARGUMENTS: "BadArguments",
    codes.NO_NODE: "NoNode",
    codes.NO_AUTH: "NoAuth",
    codes.BAD_VERSION: "BadVersion",
    codes.SESSION_EXPIRED: "Session expired",
    codes.INVALID_ACL: "InvalidACL",
    codes.AUTH_FAILED: "AuthFailed",
    codes.SESSION_MOVED: "Session moved",
    codes.NOT_READ_ONLY: "Not a read-only call",
    codes.EPHEMERAL_ON_LOCAL_SESSION: "Ephemeral node on local session",
    codes.NO_WATCHER: "No such watcher",
    codes.RECONFIG_DISABLED: "Reconfig is disabled",
    codes.SESSION_CLOSED_REQUIRE_SASL_AUTH: "Session closed because client failed to authenticate",
    codes.THROTTLED_OP: "Op throttled due to high load",
}
_MESSAGES = {
    codes.NO_NODE: "Node does not exist: {}",
    codes.NO_CHILDREN_FOR_EPHEMERALS: "Ephemerals cannot have children: {}",
    codes.NODE_EXISTS: "Node already exists: {}",
    codes.NOT_EMPTY: "Node not empty: {}",
    codes.NOT_READ_ONLY: "Not a read-only call: {}",
    codes.INVALID_ACL: "Acl is not valid : {}",
    codes.NO_AUTH: "Insufficient permission : {}",
    codes.BAD_ARGUMENTS: "Arguments are not valid : {}",
    codes.BAD_VERSION: "version No is not valid : {}",
    codes.QUOTA_EXCEEDED: "Quota has exceeded : {}",
    codes.RECONFIG_IN_PROGRESS: (
        "Another reconfiguration is in progress -- concurrent reconfigs not supported (yet)"
    ),
    codes.NEW_CONFIG_NO_QUORUM: (
        "No quorum of new config is connected and up-to-date with the leader of last commmitted config"
        " - try invoking reconfiguration after new servers are connected and synced"
    ),
}


class CommandError(Exception):
    def __init__(self, message: str, status: int = EXIT_FAILED) -> None:
        super().__init__(message)
        self.status = status


class FatalError(CommandError):
    """zkCli dies of these with a stack trace, so a script must not go on. A person at a terminal may."""


class KeeperError(CommandError):
    def __init__(self, code: int, path: str | None) -> None:
        message = _MESSAGES.get(code)
        super().__init__(message.format("null" if path is None else path) if message else bare(code, path))
        self.code = code


def bare(code: int, path: str | None) -> str:
    """The Java exception's own message."""
    name = _NAMES.get(code, f"Unknown error {code}")
    return f"KeeperErrorCode = {name} for {path}" if path else f"KeeperErrorCode = {name}"


def checked(reply: Reply, path: str | None) -> Reply:
    if reply.code:
        raise KeeperError(reply.code, path)
    return reply
