"""Puts the guard, the routes and the listeners together, and runs them."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable

from freshdex import __version__
from freshdex.core.errors import FreshdexError
from freshdex.service import guard, routes
from freshdex.service.core import Service
from freshdex.service.files import log
from freshdex.service.listeners import Listener, Listeners
from freshdex.service.runtime import Runtime

GRACE_SECONDS = 1.5  # for requests under way; the engine needs the rest of the time allowed for a stop


def serve(
    service: Service,
    listening: socket.socket,
    tcp: tuple[str, int] | None,
    *,
    foreground: bool,
    withdraw: Callable[[], None],
) -> None:
    async def main() -> None:
        runtime = Runtime(service, withdraw)
        app = routes.build(runtime)
        guarded = guard.guarded(app, runtime)
        if survey := getattr(service.catalog, "survey", None):  # only a team's node has metrics
            from freshdex.service.metrics import measured

            guarded = measured(guarded, app, runtime, survey)
        runtime.listeners = Listeners(guarded)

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

        host, port = ("", 0) if service.address.socket else listening.getsockname()
        await runtime.listeners.add(listening, Listener(host, port, private=True))
        address = service.address.socket or service.address.url
        log.info("freshdex %s, pid %d, is listening on %s.", __version__, os.getpid(), address)
        await runtime.run_until_idle(stay=foreground)
        await runtime.listeners.close(GRACE_SECONDS)

    # Not asyncio.run, which would wait for abandoned requests to end.
    loop = asyncio.new_event_loop()
    loop.run_until_complete(main())
