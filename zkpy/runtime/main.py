"""A server as a whole process: signals, limits and the exit status."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from contextlib import suppress

import uvloop

from zkpy.config.model import Config
from zkpy.runtime import huge_pages
from zkpy.runtime.failures import EXIT_FAILED, StartError
from zkpy.runtime.log_limit import LogLimit
from zkpy.runtime.server import Server
from zkpy.storage.errors import StorageError
from zkpy.version import BUILD, FULL_VERSION

log = logging.getLogger(__name__)


def serve(config: Config) -> int:
    for handler in logging.getLogger().handlers:
        handler.addFilter(LogLimit())
    # As the JVM does.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # Requests make no cycles, so frequent collections would find nothing.
    gc.freeze()
    gc.set_threshold(20_000)
    # The log's thread needs the GIL to start each sync, and would wait 5 ms for a busy loop.
    sys.setswitchinterval(0.0002)
    log.info("Starting zkpy, version %s%s", FULL_VERSION, BUILD)
    try:
        return uvloop.run(_run(config))
    except StartError as error:
        log.error("%s", error)
        return error.status
    except (StorageError, OSError) as error:
        log.error("Stopping, as the disk cannot be relied on: %s", error)
    except Exception:
        log.exception("Stopping after an internal error")
    return EXIT_FAILED


async def _run(config: Config) -> int:
    server = Server(config)
    status = 0

    def on_signal(number: int) -> None:
        nonlocal status
        status = 128 + number
        server.stop()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    packing = None if config.standalone else asyncio.create_task(huge_pages.follow(server.replica.size_bytes))
    try:
        await server.run()
    finally:
        if packing:
            packing.cancel()
    return status
