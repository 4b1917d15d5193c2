"""The freshness barrier: the paths that are waiting to be reconciled, and the tickets that queries wait on.

Every request takes a ticket, and a reconcile serves all the tickets taken before it began. So a query waits for two
reconciles at most, however many edits follow it.
"""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from freshdex.core import cancellation
from freshdex.workspace import paths


@dataclass
class Work:
    """What one reconcile is asked to do."""

    paths: set[str] = field(default_factory=set)
    urgent: set[str] = field(default_factory=set)  # no file at or below these may be postponed
    force: bool = False
    retry: bool = False  # the files whose parse failed are parsed again
    ticket: int = 0
    differing: Collection[str] | None = None  # the files that it will change, once it has compared them all


class Barrier:
    def __init__(self, start_writer: Callable[[], None]) -> None:
        """`start_writer` starts a thread that calls `take` and `finish` until there is nothing to take."""
        self._start_writer = start_writer
        self._changed = threading.Condition()
        self._next = Work({""})
        self._running: Work | None = None
        self._has_writer = self._closed = False
        self._issued = self._served = 0
        self._announced = 0  # the last ticket for work that the status should show
        self._give_up_at = math.inf  # while another process has the write lock

    @property
    def started(self) -> bool:
        return self._issued > 0

    @property
    def busy(self) -> bool:
        return self._served < self._issued

    @property
    def announced(self) -> bool:
        return self._served < self._announced

    @property
    def locked_out(self) -> bool:
        return time.monotonic() >= self._give_up_at

    def request(
        self,
        dirty: Iterable[str],
        *,
        urgent: bool = False,
        force: bool = False,
        retry: bool = False,
        quiet: bool = False,
    ) -> int:
        """Asks for these paths to be reconciled, and returns the ticket."""
        dirty = set(dirty)
        with self._changed:
            work = self._next
            work.paths |= dirty
            if urgent:
                work.urgent |= dirty
            work.retry |= retry
            if force and not (self._running and self._running.force):
                work.force = True
            if work.paths and not self._closed:
                self._issued += 1
                if not quiet or not self._served:
                    self._announced = self._issued
                if not self._has_writer:
                    self._has_writer = True
                    self._start_writer()
                self._changed.notify_all()
            return self._issued

    def wait(
        self, ticket: int, deadline: float, *, patient: bool = False, matters: Callable[[str], bool] | None = None
    ) -> bool:
        """True once the ticket is served, or all that is left of it is files that do not matter to the caller.

        Only a `patient` caller goes on waiting for another process's write lock.
        """
        examined = None
        with self._changed:
            while self._served < ticket:
                running = self._running
                if matters and running and running.ticket >= ticket and running.differing is not examined:
                    examined = running.differing
                    if examined is not None and not any(map(matters, examined)):
                        return True
                cancellation.check()
                seconds_left = deadline - time.monotonic()
                if seconds_left <= 0 or (self.locked_out and not patient):
                    return False
                self._changed.wait(min(seconds_left, cancellation.POLL_SECONDS))
        return True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    # For the writer's thread.

    def take(self) -> Work | None:
        """None ends the thread: the next request starts another."""
        with self._changed:
            if not self.busy:
                self._has_writer = False
                return None
            self._running, self._next = self._next, Work()
            self._running.ticket = self._issued
            return self._running

    def compared(self, work: Work, differing: Collection[str]) -> None:
        with self._changed:
            work.differing = differing
            self._changed.notify_all()

    def limit_waits(self, patience: float) -> None:
        """While another process has the write lock, queries stop waiting after this many seconds."""
        with self._changed:
            self._give_up_at = time.monotonic() + patience

    def finish(self, work: Work, *, failed: bool) -> None:
        with self._changed:
            if failed:
                self._next.paths |= work.paths  # tried again at the next request
            self._running, self._served, self._give_up_at = None, work.ticket, math.inf
            self._changed.notify_all()

    def await_request(self, seconds: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self.busy or self._closed, seconds)
            return self.busy


def within(prefixes: Collection[str]) -> Callable[[str], bool]:
    """Whether a file is at or below one of `prefixes`. With none, every file is."""
    scope = set(prefixes) or {""}
    return lambda path: paths.covers(scope, path)
