"""What requests share on the event loop: the service, its threads and listeners, and when it will stop."""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from freshdex.client import launch
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.engine.folders import log_failure
from freshdex.service.browsers import BrowserSessions
from freshdex.service.core import Service
from freshdex.service.files import generated_token, log, trim_log
from freshdex.service.listeners import Listener, Listeners

THREADS = 128  # most of them wait for a first build; each is made only when needed

T = TypeVar("T")


class Runtime:
    listeners: Listeners

    def __init__(self, service: Service, withdraw: Callable[[], None]) -> None:
        self.service = service
        self.generated_token = service.address.token
        self.browsers = BrowserSessions()
        self.stopping = asyncio.Event()
        self.requests = 0
        self.last_used = time.monotonic()
        self._withdraw = withdraw
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self._reloading = asyncio.Lock()
        self._wake = asyncio.Event()
        self.loop = asyncio.get_running_loop()
        service.engine.scheduler.settings_are_current = self._settings_are_current

    async def in_thread(self, work: Callable[[], T]) -> T:
        """The work is cancelled if the client of the request under way leaves."""
        return await self.loop.run_in_executor(self._threads, cancellation.run, work, cancellation.current())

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
                    self._wake.set()
                    self.service.engine.scheduler.wake()

    def stop(self, reason: str) -> None:
        if self.stopping.is_set():
            return

        log.info("Stopping: %s.", reason)
        deadline = threading.Timer(launch.STOP_SECONDS, os._exit, (1,))
        deadline.daemon = True
        deadline.start()

        self._withdraw()
        self.stopping.set()
        self._wake.set()

    async def run_until_idle(self, *, stay: bool) -> None:
        """Unloads what is not in use, and returns when it is time to stop. By default it wakes every five minutes."""
        while not self.stopping.is_set():
            settings = self.service.settings.service
            # No client could start it again through TCP, and nobody else would notice a new project.
            needed = stay or self.requests or self.listeners.tcp or self.service.catalog.busy
            if needed or not settings.idle_seconds:
                self.last_used = time.monotonic()
            seconds_left = self.last_used + settings.idle_seconds - time.monotonic() if settings.idle_seconds else 3600
            if seconds_left <= 0:
                return self.stop("idle")

            try:
                await asyncio.wait_for(self._wake.wait(), max(0.05, min(seconds_left, settings.unload_seconds / 2)))
                self._wake.clear()
            except TimeoutError:
                if not stay and await self.in_thread(lambda: _is_unreachable(self.service.name)):
                    return self.stop("its state folder was deleted")
                self._threads.submit(log_failure, self._clean_up)
        return None

    def _settings_are_current(self) -> bool:
        """For the models' thread, which sends files with no request to make us read config.toml again."""
        if changed := self.service.settings_changed():
            asyncio.run_coroutine_threadsafe(self.refresh(), self.loop)
        return not changed

    def _clean_up(self) -> None:
        trim_log()
        self.service.engine.unload_idle(self.service.settings.service.unload_seconds)

    def _ensure_token(self) -> None:
        if not (self.service.settings.service.token or self.generated_token):
            self.generated_token = generated_token()


def _is_unreachable(name: str) -> bool:
    """Whether clients now find another service, or none. Nobody could then stop this one."""
    try:
        return not launch.alive(name) or bool((record := launch.record(name)) and record["pid"] != os.getpid())
    except (FreshdexError, OSError):
        return False
