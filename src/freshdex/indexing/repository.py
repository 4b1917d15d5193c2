"""One repository that is kept current: its dirty paths, the thread that reconciles them, and the freshness barrier."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from freshdex import config, globs
from freshdex.config import RepoSettings, Settings
from freshdex.indexing.pool import ParsePool
from freshdex.indexing.reconcile import Run, reconcile
from freshdex.model import FreshdexError
from freshdex.store import Damaged, Store
from freshdex.workspace.listing import Problems
from freshdex.workspace.watching import Watcher

log = logging.getLogger(__name__)

LOCK_PATIENCE = 2.0  # seconds that a query waits for another process's write lock
BUILD_PATIENCE = 6.0  # or, while that process makes the first index, for its next commit
# After a change the write lock is kept a little, so the keyword index merges behind the answer and not in front of it.
LINGER_SECONDS = 0.25
ERROR_SECONDS = 1.0  # how long a failure stands before a look at the status tries again


class Repository:
    """Every request for a look at the disk takes a ticket, and a reconcile serves all the tickets taken before it
    began. So a query waits for two reconciles at most, however many edits follow it."""

    def __init__(
        self,
        root: Path,
        store: Store,
        pool: ParsePool,
        settings: Callable[[], tuple[Settings, str]],
        watcher: Watcher | None,
        prepare: Callable[[], None],
        changed: Callable[[], None],
    ) -> None:
        """`settings` also gives the summary model. `prepare` runs before a first build, `changed` after any."""
        self.root, self.store, self.watcher = root, store, watcher
        self.own = RepoSettings(allow_remote=False)  # until its settings have been read
        self.problems = Problems()
        self.run: Run | None = None
        self.error: FreshdexError | None = None
        self.revision = 0  # grows when there may be new vectors to make
        self.stop = threading.Event()
        self._pool, self._settings, self._prepare, self._changed = pool, settings, prepare, changed
        self._draining = threading.Lock()
        self._state = threading.Condition()
        self._dirty = {""}
        self._force = False
        self._asked = self._served = self._announced = 0
        self._give_up_at = math.inf  # while another process has the lock
        self._finished_at = 0.0
        self._thread: threading.Thread | None = None
        self._lock = ExitStack()  # holds the store's write lock, for that thread
        self._locked = False

    @property
    def started(self) -> bool:
        return self._asked > 0

    @property
    def retry_due(self) -> bool:
        """If every poll of the status tried again, it would never see a failure that takes a while to happen."""
        return self.error is not None and time.monotonic() > self._finished_at + ERROR_SECONDS

    @property
    def busy(self) -> bool:
        return self._served < self._asked

    @property
    def indexing(self) -> bool:
        """Busy with real work, and not just with a query's check that nothing has changed."""
        return self._served < self._announced or bool((run := self.run) and run.todo)

    def request(self, paths: Iterable[str], *, force: bool = False, quiet: bool = False) -> int:
        """Asks for these paths to be reconciled, and returns the ticket."""
        with self._state:
            self._dirty.update(paths)
            if self._dirty and not self.stop.is_set():
                self._asked += 1
                self._force |= force and not (self.run and self.run.force)
                if not quiet or not self._served:
                    self._announced = self._asked
                if self._thread is None:
                    self._thread = threading.Thread(target=self._work, name="freshdex-index", daemon=True)
                    self._thread.start()
                self._state.notify_all()
            return self._asked

    def look(self, quiet: bool = True) -> int:
        """A ticket that covers every save made before this call."""
        with self._draining:  # a path is never out of the watcher and not yet in the dirty set
            return self.request(self.watcher.drain() if self.watcher else {""}, quiet=quiet)

    def await_ticket(self, ticket: int, deadline: float, *, patient: bool = False) -> str | None:
        """None once the ticket is served; otherwise a note on why the index may be behind the disk."""
        with self._state:
            while self._served < ticket:
                now = time.monotonic()
                if now >= self._give_up_at and not patient:
                    return "Another freshdex process is writing this index, so the latest changes may be missing."
                if now >= deadline:
                    run = self.run
                    share = f" ({run.done:,} of {len(run.todo):,} files)" if run and run.todo else ""
                    return f"Still indexing{share}, so this answer may be incomplete. Ask again shortly."
                self._state.wait(min(deadline - now, 3600))
            if self.error:
                return f"Indexing failed, so this answer may be out of date. {self.error}"
            if self.problems.unreadable:
                return "Some folders cannot be read; what was indexed in them may be out of date."
            return "Indexing was stopped, so this answer may be out of date." if self.stop.is_set() else None

    def listen(self) -> None:
        """Reconciles as events arrive, until the watcher is closed."""
        while self.watcher and self.watcher.wait():
            try:
                ticket = self.look()
            except (FreshdexError, OSError) as error:
                log.warning("Watching %s failed: %s", self.root, error)
                return  # each query still drains the watcher, and reports the cause
            self.await_ticket(ticket, math.inf, patient=True)

    def recover(self) -> None:
        self.store.recover()
        self.request({""})

    def close(self) -> None:
        """Stops, keeping what has been parsed."""
        self.stop.set()
        with self._state:
            self._state.notify_all()
        if self.watcher:
            self.watcher.close()
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join(5)
        self.store.close()

    def _work(self) -> None:
        while True:
            with self._state:
                if self._served == self._asked:
                    self._thread = None
                    return
                ticket, paths, force = self._asked, self._dirty, self._force
                self._dirty, self._force = set(), False
            error, revision = None, self.revision
            try:
                self._reconcile(paths | self.problems.unreadable, force)
            except FreshdexError as failure:
                error = failure
                log.warning("Indexing %s failed: %s", self.root, error)
            except BaseException as failure:  # this thread's waiters must hear of anything, even a panic in Rust
                error = FreshdexError("service", f"Unexpected {failure!r}. Try `freshdex index --force`.")
                log.exception("Indexing %s failed", self.root)
            with self._state:
                if error:
                    self._dirty |= paths  # tried again at the next request
                self._finished_at = time.monotonic()
                self.error, self.run, self._served, self._give_up_at = error, None, ticket, math.inf
                self._state.notify_all()
            self._changed()
            if error or not self._linger(LINGER_SECONDS if self.revision > revision else 0):
                self._unlock()

    def _linger(self, seconds: float) -> bool:
        """Whether another ticket came in time to be served under the same lock."""
        if not (self._locked and self.store.may_keep_lock()):
            return False
        with self._state:
            self._state.wait_for(lambda: self.busy or self.stop.is_set(), seconds)
            return self.busy

    def _unlock(self) -> None:
        self._locked = False
        with suppress(FreshdexError):  # all is committed, and a lock ends with its connection
            self._lock.close()

    def _reconcile(self, paths: set[str], force: bool) -> None:
        if not self.root.is_dir():
            raise FreshdexError("bad_root", f"{self.root} no longer exists. `freshdex clean` drops its index.")
        settings, summary_model = self._settings()
        try:
            own = config.load_repo(self.root)
        except FreshdexError:
            self.own = RepoSettings(allow_remote=False)  # the broken file may be trying to refuse
            raise
        if own != self.own:
            self.own, paths = own, paths | {""}
        users = globs.selector(settings.index.include, settings.index.exclude)
        its = globs.selector(own.include, own.exclude)
        restricted = settings.index.include or settings.index.exclude or own.include or own.exclude
        wanted = (lambda path: users(path) and its(path)) if restricted else bool
        summary_model = summary_model if own.allow_remote else ""
        for last_try in (False, False, True):
            self.run = Run(self.root, self.store, self._pool, settings.index, wanted, summary_model, self.stop, force)
            try:
                self._apply(self.run, paths)
                return
            except Damaged as error:
                if last_try:
                    raise
                log.warning("%s", error)
                self._unlock()
                self.store.recover()
                paths = {""}

    def _apply(self, run: Run, paths: set[str]) -> None:
        waited = self._take_lock()
        if not self._locked:
            return
        if not self.store.totals().indexed_at:
            paths = paths | {""}
            self._prepare()
        reconcile(run, paths)
        self.problems = run.problems
        self.revision += bool(run.todo) or not self.revision or waited

    def _take_lock(self) -> bool:
        """Returns with the write lock, unless told to stop. True if another process had it first."""
        seen = None
        while not (self._locked or self.stop.is_set()):
            if self._lock.enter_context(self.store.writing(0.1)):
                self._locked, self._give_up_at = True, math.inf
                break
            self._unlock()
            totals = self.store.totals()
            with self._state:
                if seen is None or (totals != seen and not totals.indexed_at):
                    self._give_up_at = time.monotonic() + (LOCK_PATIENCE if totals.indexed_at else BUILD_PATIENCE)
                seen = totals
                self._state.notify_all()
        return seen is not None
