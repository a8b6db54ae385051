"""Gives a server what its config asks for, of SASL, TLS and the audit log."""

import asyncio
from typing import TYPE_CHECKING

from zkpy.admin.audit import AuditLog
from zkpy.auth.credentials import load_credentials
from zkpy.config.entry import ConfigError
from zkpy.runtime.failures import EXIT_BAD_CONFIG, StartError

if TYPE_CHECKING:
    from zkpy.runtime.server import Server


class ClientSecurity:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._audit: AuditLog | None = None
        self._reloading: asyncio.Task[None] | None = None

    def start(self) -> None:
        server, config = self._server, self._server.config
        try:
            server.replica.logins.sasl, tls = load_credentials(config, [])
        except ConfigError as error:
            raise StartError(str(error), EXIT_BAD_CONFIG) from None
        if tls and config.tls:
            from zkpy.runtime.tls_clients import TlsClients
            from zkpy.runtime.tls_reload import ReloadingContext

            context = ReloadingContext(tls, config.tls, "ssl.")
            self._tls_clients = TlsClients(server, context)
            if config.client_cert_reload:
                self._reloading = server.loop.create_task(context.follow())
        if config.audit_enabled:
            server.replica.audit = self._audit = AuditLog()
            self._audit.server("serverStart", "success")

    def accept(self, plain_too: bool) -> asyncio.Protocol:
        """The protocol for a new connection to a port that takes TLS."""
        return self._tls_clients.accept(plain_too)

    def stop(self) -> None:
        if self._reloading:
            self._reloading.cancel()
        if self._audit:
            self._audit.server("serverStop", "invoked")
