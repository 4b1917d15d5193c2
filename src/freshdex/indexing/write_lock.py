"""A store's write lock, as the one writing thread holds it: across reconciles that follow each other closely."""

import math
import threading
from contextlib import ExitStack, suppress

from freshdex.core.errors import FreshdexError
from freshdex.indexing.barrier import Barrier
from freshdex.store import Store

LOCK_PATIENCE = 2.0  # seconds that a query waits for another process's write lock
BUILD_PATIENCE = 6.0  # or, while that process makes the first index, for its next commit


class WriteLock:
    def __init__(self, barrier: Barrier, stop: threading.Event) -> None:
        self.held = False
        self._barrier, self._stop = barrier, stop
        self._stack = ExitStack()

    def acquire(self, store: Store) -> bool:
        """Returns with the lock held, unless told to stop. True if another process had it first."""
        if self.held and not store.may_keep_lock():
            self.release()

        last_totals = None
        while not (self.held or self._stop.is_set()):
            if self._stack.enter_context(store.writing(0.1)):
                self.held = True
                self._barrier.limit_waits(math.inf)
                break
            self.release()
            totals = store.totals()
            if last_totals is None or (totals != last_totals and not totals.indexed_at):
                self._barrier.limit_waits(LOCK_PATIENCE if totals.indexed_at else BUILD_PATIENCE)
            last_totals = totals
        return last_totals is not None

    def release(self) -> None:
        self.held = False
        with suppress(FreshdexError):  # all is committed, and a lock ends with its connection
            self._stack.close()
