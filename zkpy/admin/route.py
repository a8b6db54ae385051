"""One page of the admin port. `routes.ROUTES` lists them all."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web

from zkpy.admin.call import Access, Call

Handler = Callable[[web.Request, Call], Awaitable[web.StreamResponse]]


class Route(NamedTuple):
    """Unless it is a GET, pages of other sites cannot call it."""

    method: str
    path: str  # An aiohttp pattern. With no leading slash it is a command, under admin.commandURL.
    access: Access
    handler: Handler
    needs_data: bool = True  # It gets 503 while another thread is still filling the replica.
