"""What requests share on the event loop: the service, its threads and listeners, and when it will stop."""

from __future__ import annotations

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from freshdex.client import launch
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.service import process
from freshdex.service.core import Service
from freshdex.service.listeners import Listener, Listeners
from freshdex.service.page.visitors import Visitors

THREADS = 128  # most of them wait for a first build; each is made only when needed

T = TypeVar("T")
log = logging.getLogger("freshdex.service")


class Runtime:
    listeners: Listeners

    def __init__(self, service: Service, withdraw: Callable[[], None]) -> None:
        self.service = service
        self.generated_token = service.address.token
        self.visitors = Visitors()
        self.stopping = asyncio.Event()
        self.requests = 0
        self.last_used = time.monotonic()
        self._withdraw = withdraw
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self._reloading = asyncio.Lock()
        self._rethink = asyncio.Event()

    async def in_thread(self, work: Callable[[], T]) -> T:
        """The work is cancelled if the client of the request under way leaves."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, cancellation.run, work, cancellation.current())

    async def listen(self, host: str, port: int) -> Listener:
        self._ensure_token()
        return await self.listeners.add_tcp(host, port)

    async def refresh(self) -> None:
        """Applies a changed config.toml. One stat, if it has not changed."""
        if self.service.settings_changed():
            async with self._reloading:
                if self.service.settings_changed():
                    await self.in_thread(self.service.reload)
                    if self.listeners.tcp:
                        self._ensure_token()
                    self._rethink.set()

    def stop(self, reason: str) -> None:
        if self.stopping.is_set():
            return
        log.info("Stopping: %s.", reason)
        deadline = threading.Timer(launch.STOP_SECONDS, os._exit, (1,))
        deadline.daemon = True
        deadline.start()
        self._withdraw()
        self.stopping.set()
        self._rethink.set()

    async def tend(self, *, stay: bool) -> None:
        """Unloads what is not in use, and returns when it is time to stop. By default it wakes every five minutes."""
        engine = self.service.engine
        while not self.stopping.is_set():
            settings = self.service.settings.service
            # No client could start it again through TCP, and nobody else would notice a new project.
            needed = stay or self.requests or self.listeners.tcp or self.service.discovering or engine.busy
            if needed or not settings.idle_seconds:
                self.last_used = time.monotonic()
            left = self.last_used + settings.idle_seconds - time.monotonic() if settings.idle_seconds else 3600
            if left <= 0:
                return self.stop("idle")
            try:
                await asyncio.wait_for(self._rethink.wait(), max(0.05, min(left, settings.unload_seconds / 2)))
                self._rethink.clear()
            except TimeoutError:
                if not stay and await self.in_thread(lambda: _out_of_reach(self.service.name)):
                    return self.stop("its state folder was deleted")
                self._threads.submit(self.service.attempt, self._tidy)
        return None

    def _tidy(self) -> None:
        process.trim_log()
        self.service.engine.unload(self.service.settings.service.unload_seconds)

    def _ensure_token(self) -> None:
        if not (self.service.settings.service.token or self.generated_token):
            self.generated_token = process.generated_token()


def _out_of_reach(name: str) -> bool:
    """Whether clients now find another service, or none. Nobody could then stop this one."""
    try:
        return not launch.alive(name) or bool((found := launch.record(name)) and found["pid"] != os.getpid())
    except (FreshdexError, OSError):
        return False
