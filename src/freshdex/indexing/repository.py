"""One repository that is kept current: what tells it where to look, and the thread that reconciles."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings
from freshdex.indexing.barrier import Barrier, Work
from freshdex.indexing.postponed import PostponedFiles
from freshdex.indexing.reconcile import Run, apply, compare
from freshdex.indexing.write_lock import WriteLock
from freshdex.models.gate import Gate, Refused
from freshdex.parsing.pool import ParsePool
from freshdex.store import Damaged, Store
from freshdex.workspace import paths
from freshdex.workspace.hard_links import HardLinks
from freshdex.workspace.listing import Problems
from freshdex.workspace.policy import Policy
from freshdex.workspace.watching import Watcher

log = logging.getLogger(__name__)

# After a change the write lock is kept a little, so the keyword index merges behind the answer and not in front of it.
KEEP_LOCK_SECONDS = 0.25
ERROR_SECONDS = 1.0  # how long a failure stands before a look at the status tries again
CATCH_UP_SECONDS = 1.0  # between checks for postponed files that have gone quiet
ATTEMPTS = 3  # at one reconcile, if the store turns out to be damaged or must be moved


class Hooks(NamedTuple):
    """What a repository needs from whoever opened it."""

    before_first_build: Callable[[Store], None]
    after_reconcile: Callable[[], None]
    withdraw: Callable[[], Store]  # takes the records off a remote store, and gives the local one


class Repository:
    def __init__(
        self,
        root: Path,
        store: Store,
        settings: IndexSettings,
        summary_model: str,
        pool: ParsePool,
        watcher: Watcher | None,
        hooks: Hooks,
    ) -> None:
        self.root, self.store, self.watcher = root, store, watcher
        self.settings, self._summary_model = settings, summary_model
        self.barrier = Barrier(self._start_writer)
        self.postponed = PostponedFiles(root)
        self.gate = Gate(root, self.postponed.__contains__)
        self.problems = Problems()
        self.run: Run | None = None
        self.error: FreshdexError | None = None
        self.revision = 0  # 0 until the first reconcile ends; grows when there may be new vectors to make
        self.stop = threading.Event()
        self._pool, self._hooks = pool, hooks
        self._hard_links = HardLinks(root)
        self._unstamped: set[str] = set()  # the files whose stat may hide a change from the watcher
        self._write_lock = WriteLock(self.barrier, self.stop)
        self._draining = threading.Lock()
        self._finished_at = 0.0
        self._writer: threading.Thread | None = None
        self._listening = False
        self._catch_up_pending = threading.Lock()  # held while a timer is set

    def __str__(self) -> str:
        return str(self.root)

    @property
    def text_version(self) -> int | None:
        return None if self.error else self.revision

    @property
    def notes(self) -> list[str]:
        return self.problems.notes() + self.gate.warnings

    @property
    def ever_indexed(self) -> bool:
        try:
            totals = self.store.totals()
        except Damaged:
            return True
        return bool(totals.indexed_at or totals.files)

    @property
    def retry_due(self) -> bool:
        """If every poll of the status tried again, it would never see a failure that takes a while to happen."""
        return self.error is not None and time.monotonic() > self._finished_at + ERROR_SECONDS

    @property
    def busy(self) -> bool:
        return self.barrier.busy

    @property
    def indexing(self) -> bool:
        """Busy with real work, and not just with a query's check that nothing has changed."""
        run = self.run
        return self.barrier.announced or bool(run and run.todo)

    def look(self) -> int:
        """A ticket that covers every save made before this call, but those to files that are or get postponed."""
        with self._draining:  # a path is never out of the watcher and not yet in the dirty set
            dirty = self.watcher.drain() if self.watcher else {""}
            if "" not in dirty:
                dirty |= self._hard_links.drain() | self._unstamped
            return self.barrier.request(self.postponed.without_waiting(dirty), quiet=True)

    def catch_up(self, files: Iterable[str]) -> int:
        """A ticket for these files, even if they keep changing."""
        return self.barrier.request(files, urgent=True, quiet=True)

    def await_ticket(
        self, ticket: int, deadline: float, *, patient: bool = False, matters: Callable[[str], bool] | None = None
    ) -> str | None:
        """None once the ticket is served; otherwise a note on why the index may be behind the disk."""
        if not self.barrier.wait(ticket, deadline, patient=patient, matters=matters):
            if self.barrier.locked_out:
                return "Another freshdex process is writing this index, so the latest changes may be missing."
            run = self.run
            share = f" ({run.done:,} of {len(run.todo):,} files)" if run and run.todo else ""
            return f"Still indexing{share}, so this answer may be incomplete. Ask again shortly."
        if self.error:
            return f"Indexing failed, so this answer may be out of date. {self.error}"
        if self.problems.unreadable:
            return "Some folders cannot be read; what was indexed in them may be out of date."
        return "Indexing was stopped, so this answer may be out of date." if self.stop.is_set() else None

    def listen(self) -> None:
        """Reconciles as events arrive, until the watcher is closed."""
        self._listening = True
        while self.watcher and self.watcher.wait():
            began, revision = time.monotonic(), self.revision
            try:
                ticket = self.look()
            except (FreshdexError, OSError) as error:
                log.warning("Watching %s failed: %s", self.root, error)
                return  # each query still drains the watcher, and reports the cause
            self.barrier.wait(ticket, math.inf, patient=True)
            if self.revision == revision:
                # A stream of events that change nothing gets a twentieth of the time. Queries look for themselves.
                self.stop.wait(min(20 * (time.monotonic() - began), 5.0))

    def summary_lock(self) -> AbstractContextManager[bool]:
        return nullcontext(True)

    def may_summarize(self) -> bool:
        return True  # the gate asks the disk about each file

    def summaries_written(self, paths: list[str], more: bool) -> None:
        ticket = self.catch_up(path for path in paths if path not in self.postponed)
        self.await_ticket(ticket, math.inf, patient=True)

    def report_models(self, error: str) -> None:
        """A folder's status asks the scheduler, which is in the same process."""

    def recover(self) -> None:
        self.store.recover()
        self.barrier.request({""})

    def release_files(self) -> bool:
        """Gives up the write lock and the connections, which are taken again when needed. False if they are in use."""
        if self.busy:
            return False
        if self._writer:
            self._writer.join()
        self.store.close()
        return True

    def close(self) -> None:
        """Stops, keeping what has been parsed."""
        self.stop.set()
        self.barrier.close()
        if self.watcher:
            self.watcher.close()
        if self._writer and self._writer is not threading.current_thread():
            self._writer.join(5)
        self.store.close()

    def _start_writer(self) -> None:
        writer = threading.Thread(target=self._write, name="freshdex-index", daemon=True)
        writer.start()
        self._writer = writer

    def _write(self) -> None:
        while work := self.barrier.take():
            error, revision = None, self.revision
            work.paths |= self.postponed.begin(work.paths) | self.problems.unreadable
            try:
                self._reconcile(work)
            except FreshdexError as failure:
                error = failure
                log.warning("Indexing %s failed: %s", self.root, error)
            except BaseException as failure:  # this thread's waiters must hear of anything, even a panic in Rust
                error = FreshdexError("service", f"Unexpected {failure!r}. Try `freshdex index --force`.")
                log.exception("Indexing %s failed", self.root)

            indexed = self.run.changed if self.run else ()
            self.error, self.run, self._finished_at = error, None, time.monotonic()
            self.postponed.end(indexed)
            self.barrier.finish(work, failed=error is not None)

            self._hooks.after_reconcile()
            self._schedule_catch_up()
            if error or not self._keep_lock(KEEP_LOCK_SECONDS if self.revision > revision else 0):
                self._write_lock.release()

    def _keep_lock(self, seconds: float) -> bool:
        """Whether another ticket came in time to be served under the same lock."""
        return self._write_lock.held and self.store.may_keep_lock() and self.barrier.await_request(seconds)

    def _reconcile(self, work: Work) -> None:
        if not self.root.is_dir():
            raise FreshdexError("bad_root", f"{self.root} no longer exists. `freshdex clean` drops its index.")
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return self._attempt(work)
            except (Damaged, Refused) as error:
                if attempt == ATTEMPTS:
                    raise
                self._write_lock.release()
                work.paths.add("")
                if isinstance(error, Refused):
                    self.store = self._hooks.withdraw()
                else:
                    log.info("%s", error)
                    self.store.recover()
        return None

    def _attempt(self, work: Work) -> None:
        waited = self._write_lock.acquire(self.store)
        if not self._write_lock.held:
            return

        self.run = run = Run(
            self.root,
            self.store,
            self._pool,
            self.settings,
            Policy(self.root, self.settings),
            self._summary_model,
            self.stop,
            force=work.force,
            retry=work.retry,
            watched=self.watcher is not None,
            hard_links=self._hard_links,
            postpone=lambda path, stat: not paths.covers(work.urgent, path) and self.postponed.postpone(path, stat),
            before_commit=self.gate.check if self.store.remote else None,
        )

        first_build = not self.store.totals().indexed_at
        if first_build:
            work.paths.add("")
            self._hooks.before_first_build(self.store)

        removed = compare(run, work.paths)
        self.gate.add_refusals(run.policy.settings_by_folder)
        if self.store.remote and not all(settings.allow_remote for settings in run.policy.settings_by_folder.values()):
            raise Refused
        if self.revision and not (first_build or self.error or run.problems.unreadable):
            self.barrier.compared(work, [*run.todo, *removed])

        apply(run, removed)
        if self.stop.is_set():
            return

        if self.watcher and self.watcher.compares_times:
            self._unstamped = {path for path in self._unstamped if not paths.covers(work.paths, path)} | run.unstamped

        refusing = self.gate.local_only_folders
        self.gate.replace_settings(work.paths, run.policy.settings_by_folder)
        self.problems = run.problems
        if run.todo or waited or not self.revision or self.gate.local_only_folders != refusing:
            self.revision += 1

    def _schedule_catch_up(self) -> None:
        if self._listening and self.postponed.paths() and self._catch_up_pending.acquire(blocking=False):
            timer = threading.Timer(CATCH_UP_SECONDS, self._catch_up_quiet_files)
            timer.daemon = True
            timer.start()

    def _catch_up_quiet_files(self) -> None:
        self._catch_up_pending.release()
        if self.stop.is_set():
            return
        if due := self.postponed.due():
            self.catch_up(due)
        else:
            self._schedule_catch_up()
