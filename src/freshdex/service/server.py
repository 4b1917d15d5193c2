"""Puts the guard, the routes and the listeners together, and runs them."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from starlette.types import ASGIApp

from freshdex import __version__
from freshdex.core.errors import FreshdexError
from freshdex.service import direct, guard
from freshdex.service.core import Service
from freshdex.service.files import log
from freshdex.service.listeners import Listener, Listeners
from freshdex.service.runtime import Runtime

if TYPE_CHECKING:
    from fastapi import FastAPI

GRACE_SECONDS = 1.5  # for requests under way; the engine needs the rest of the time allowed for a stop


def _app(runtime: Runtime) -> ASGIApp:
    def load_routes() -> "FastAPI":
        from freshdex.service import routes

        return routes.build(runtime)

    if survey := getattr(runtime.service.catalog, "survey", None):  # only a team's node has metrics
        from freshdex.service.metrics import measured

        app = load_routes()
        return measured(guard.guarded(direct.before(lambda: app, runtime), runtime), app, runtime, survey)
    return guard.guarded(direct.before(load_routes, runtime), runtime)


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
        runtime.listeners = Listeners(_app(runtime))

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
