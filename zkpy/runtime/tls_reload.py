"""A TLS context that follows its files."""

import asyncio
import logging
import os

from zkpy.auth.tls import TlsContext, files_of, make_context
from zkpy.config.entry import ConfigError
from zkpy.config.model import TlsSettings

log = logging.getLogger(__name__)

_POLL_S = 1.0


class ReloadingContext:
    """Call it for the latest context that loaded. Open connections keep the one that they began with."""

    def __init__(self, first: TlsContext, settings: TlsSettings, prefix: str, dialling: bool = False) -> None:
        self._context = first
        self._settings, self._prefix, self._dialling = settings, prefix, dialling
        self._stamps: list[object] | None = None

    def __call__(self) -> TlsContext:
        return self._context

    async def follow(self) -> None:
        while True:
            await asyncio.to_thread(self._reload_if_changed)
            await asyncio.sleep(_POLL_S)

    def _reload_if_changed(self) -> None:
        # The first look loads too, as the files may have changed since `first` was made.
        before, self._stamps = self._stamps, list(map(_stamp, files_of(self._settings)))
        if before == self._stamps:
            return
        try:
            self._context = make_context(self._settings, self._prefix, [], self._dialling)
        except ConfigError as error:
            log.error("Keeping the old certificates: %s", error)
        else:
            if before:
                log.info("Reloaded %skeyStore and %strustStore", self._prefix, self._prefix)


def _stamp(path: str) -> object:
    """Follows links, since Kubernetes renews a secret by turning one."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
