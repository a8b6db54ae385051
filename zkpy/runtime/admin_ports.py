"""The admin port and the metrics port. They are bound at the start, and aiohttp is loaded on first use."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from zkpy.admin.endpoint import remove_token, write_token
from zkpy.admin.view import ServerView
from zkpy.config.entry import ConfigError
from zkpy.config.model import DEFAULT_ADMIN_PORT, DEFAULT_METRICS_PORT, TlsSettings
from zkpy.runtime.admin_socket import AdminSocket, Handlers
from zkpy.runtime.failures import EXIT_ADMIN_PORT, EXIT_BAD_CONFIG, StartError
from zkpy.runtime.listener import Listener
from zkpy.runtime.resolver import Resolver
from zkpy.text import host_and_port

if TYPE_CHECKING:
    from aiohttp.web import AppRunner

log = logging.getLogger(__name__)

CALLERS_MAX = 48  # On both ports together: well within the descriptors that clients are kept from.

_Accept = Callable[[], asyncio.Protocol]


class AdminPorts:
    def __init__(self, view: ServerView) -> None:
        self._view = view
        self._listeners: list[Listener] = []
        self._callers: dict[object, AdminSocket] = {}  # By transport, oldest first.
        self._sites: dict[bool, asyncio.Task[Handlers]] = {}  # By whether it has only the metrics.
        self._runners: list[AppRunner] = []
        self._reloading: asyncio.Task[None] | None = None
        self._token: str | None = None

    async def listen(self) -> None:
        view, config = self._view, self._view.config
        remove_token(config)  # A tool must not take the last run's for a sign that the port is ours.
        if config.admin_enabled:
            accept: _Accept = partial(self._accept, metrics_only=False)
            if config.admin_tls:
                accept = self._with_tls(accept, config.admin_tls)
            view.admin_port = await self._bind(
                accept, config.admin_host, config.admin_port, DEFAULT_ADMIN_PORT, "admin.serverPort"
            )
        if view.admin_port != -1:
            try:
                self._token = write_token(config)
            except OSError as error:
                remove_token(config)
                log.warning("Only a super user's login is trusted, as the token cannot be written: %s", error)
        if config.metrics_enabled:
            accept, key = partial(self._accept, metrics_only=True), "metricsProvider.httpPort"
            view.metrics_port = await self._bind(
                accept, config.metrics_address, config.metrics_port, DEFAULT_METRICS_PORT, key
            )

    async def _bind(self, accept: _Accept, host: str, port: int | None, default: int, key: str) -> int:
        wanted = default if port is None else port
        try:
            listener = await Listener.open(accept, host, wanted, Resolver())
        except OSError as error:
            cause = (
                f"cannot listen for HTTP on {host_and_port(host or '*', wanted)} ({key}): {error.strerror}"
            )
            if port is not None:
                raise StartError(cause, EXIT_ADMIN_PORT) from error
            log.warning("Going on, though this server %s", cause)
            return -1
        self._listeners.append(listener)
        log.info("Listening for HTTP on %s (%s)", host_and_port(host or "*", listener.port), key)
        return listener.port

    def _with_tls(self, accept: _Accept, settings: TlsSettings) -> _Accept:
        from zkpy.auth.tls import make_context
        from zkpy.runtime.tls_layer import Pacer, TlsLayer
        from zkpy.runtime.tls_reload import ReloadingContext

        config, pacer = self._view.config, Pacer()
        try:
            context = ReloadingContext(make_context(settings, "ssl.quorum.", []), settings, "ssl.quorum.")
        except ConfigError as error:
            raise StartError(str(error), EXIT_BAD_CONFIG) from None
        if config.quorum_cert_reload:
            self._reloading = asyncio.create_task(context.follow())
        return lambda: TlsLayer(accept(), context, pacer, plain_too=not config.admin_force_https)

    def _accept(self, metrics_only: bool) -> AdminSocket:
        idle_s = self._view.config.admin_idle_timeout_ms / 1000
        return AdminSocket(partial(self._site, metrics_only), self._admit, self._forget, idle_s)

    def _admit(self, caller: AdminSocket) -> None:
        """A newcomer always gets in, so a crowd of idle callers cannot fail a health check."""
        self._callers[caller.transport] = caller
        if len(self._callers) > CALLERS_MAX:
            strangers = [each for each in self._callers.values() if not each.trusted]
            counts = Counter(each.address for each in strangers)
            victim = max(strangers, key=lambda each: counts[each.address])
            victim.drop(f"more than {CALLERS_MAX} are open, and it is the oldest of the address with most")

    def _forget(self, caller: AdminSocket) -> None:
        self._callers.pop(caller.transport, None)

    def _site(self, metrics_only: bool) -> asyncio.Task[Handlers]:
        site = self._sites.get(metrics_only)
        if site is None or (site.done() and not site.cancelled() and site.exception()):
            site = self._sites[metrics_only] = asyncio.create_task(self._load(metrics_only))
        return site

    async def _load(self, metrics_only: bool) -> Handlers:
        http = await asyncio.to_thread(import_module, "zkpy.admin.http")
        runner = await http.Site(self._view, self._token, self._callers.get).start(metrics_only)
        self._runners.append(runner)
        handlers: Handlers = runner.server
        return handlers

    async def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for caller in list(self._callers.values()):
            caller.transport.abort()
        for task in filter(None, (self._reloading, *self._sites.values())):
            task.cancel()
        for runner in self._runners:
            await runner.cleanup()
        if self._token:
            remove_token(self._view.config)
