import asyncio
import socket

import pytest
import uvloop

from zkpy.config.model import Config
from zkpy.runtime.peer_sockets import PeerSockets


@pytest.mark.parametrize("wanted", [True, False])
def test_tcp_keep_alive_is_set_at_both_ends(wanted):
    async def check():
        sockets, accepted = PeerSockets(Config(data_dir="/d", tcp_keep_alive=wanted)), asyncio.Queue()
        loop = asyncio.get_running_loop()
        async with await loop.create_server(lambda: sockets.accept(accepted.put_nowait), "127.0.0.1") as port:
            ends = await sockets.connect(*port.sockets[0].getsockname()), await accepted.get()
            raw = [end.transport.get_extra_info("socket") for end in ends]
            found = [bool(each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)) for each in raw]
            for end in ends:
                end.close()
        return found

    assert uvloop.run(check()) == [wanted, wanted]
