"""Puts the guard, the routes and the listeners together, and runs them."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable

from freshdex import __version__
from freshdex.core.errors import FreshdexError
from freshdex.service import guard, metrics, routes
from freshdex.service.core import Service
from freshdex.service.listeners import Listener, Listeners
from freshdex.service.runtime import Runtime

GRACE_SECONDS = 1.5  # for requests under way; the engine needs the rest of the time allowed for a stop

log = logging.getLogger("freshdex.service")


def serve(
    service: Service, own: socket.socket, tcp: tuple[str, int] | None, *, foreground: bool, withdraw: Callable[[], None]
) -> None:
    async def main() -> None:
        runtime = Runtime(service, withdraw)
        app = routes.build(runtime)
        runtime.listeners = Listeners(metrics.measured(guard.guarded(app, runtime), app, runtime))
        for number in (signal.SIGINT, signal.SIGTERM):
            if sys.platform == "win32":
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(runtime.stop, "interrupted"))
            else:
                loop.add_signal_handler(number, runtime.stop, number.name)
        try:
            if tcp:
                await runtime.listen(*tcp)
        except FreshdexError as error:
            if foreground:
                raise
            service.report("tcp", str(error))  # whoever started us needs only the socket
        place = ("", 0) if service.address.socket else own.getsockname()
        await runtime.listeners.add(own, Listener(place[0], place[1], own=True))
        address = service.address.socket or service.address.url
        log.info("freshdex %s, pid %d, is listening on %s.", __version__, os.getpid(), address)
        loop.run_in_executor(None, service.attempt, service.watch_folders)
        await runtime.tend(stay=foreground)
        await runtime.listeners.close(GRACE_SECONDS)

    # Not asyncio.run, which would wait for abandoned requests to end.
    loop = asyncio.new_event_loop()
    loop.run_until_complete(main())
