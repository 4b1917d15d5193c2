"""Any number of repositories behind one parse pool and one set of models. Every front end asks this."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from freshdex import config
from freshdex.asking import aim, keyword_notes, lacks_vectors, only, open_source, vector_note, whole_file
from freshdex.config import Settings
from freshdex.indexing import backfill, maintenance, report
from freshdex.indexing.filler import Filler
from freshdex.indexing.pool import ParsePool
from freshdex.indexing.repository import Repository
from freshdex.model import FileInfo, FreshdexError, Hit, Query, Results, Status, Where
from freshdex.search.answer import answer
from freshdex.search.source import Source
from freshdex.store import Damaged, Store
from freshdex.store.local.store import LocalStore
from freshdex.workspace import listing, roots
from freshdex.workspace.roots import Target
from freshdex.workspace.watching import open_watcher

if TYPE_CHECKING:
    from freshdex.store.postgres.database import Database
    from freshdex.store.postgres.store import PostgresStore

T = TypeVar("T")

_STATUS_WAIT = 2.0
_FILES_WAIT = 20.0


class Engine:
    """Safe to share between threads. With `watch`, a query checks a watcher instead of every file. With `serve`,
    changes are also indexed as they happen, and vectors are made in the background."""

    def __init__(self, settings: Settings, *, watch: bool = False, serve: bool = False) -> None:
        self.settings = settings
        self._watch, self._serve = watch or serve, serve
        self._database = _open_database(settings)
        self._doors: dict[Path, threading.Lock] = {}  # opening one repository runs git, and must hold up no other
        self._open: dict[Path, Repository] = {}
        self._used: dict[Path, tuple[float, str]] = {}  # when, and by what name
        self._pool = ParsePool(settings.index.workers)
        self._filler = Filler(settings, self._all)
        self._filling = 0  # calls to `index` that are filling in process
        self._closed = False
        if serve:
            self._filler.start()

    @property
    def busy(self) -> bool:
        return any(each.busy or self._embedding(each) for each in self._all())

    def ask(self, query: Query) -> Results:
        began = time.perf_counter()
        targets, origin = aim(query, roots.resolve)

        def read(opened: list[Repository], behind: list[str]) -> Results:
            with ExitStack() as stack:
                sources = [
                    stack.enter_context(self._source(*each, query)) for each in zip(targets, opened, strict=True)
                ]
                behind += keyword_notes(sources)
                results = answer(query, sources, self._filler.models.reranker, origin)
            notes = [*behind, *results.notes]
            for target, repository, source in zip(targets, opened, sources, strict=True):
                notes += repository.problems.notes() + list(repository.own.warnings)
                if lacks_vectors(source):
                    notes.append(vector_note(source.coverage, self._vector_cure(repository)))
                if not results.total:
                    notes += listing.ignored_notes(target.root, target.prefixes)
            took = round((time.perf_counter() - began) * 1000, 1)
            return replace(results, fresh=not behind, notes=tuple(dict.fromkeys(notes)), took_ms=took)

        return self._fresh(targets, query.wait, read)

    def index(self, where: Where, *, force: bool = False) -> list[Status]:
        targets = roots.resolve(where)
        for target in targets:
            repository = self._repository(target)
            ticket = repository.request({""}, force=force)
            self._filler.order(repository)
            if not self._serve:
                self._finish(repository, ticket)
        return [self._status(self._repository(target)) for target in targets]

    def status(self, where: Where) -> list[Status]:
        found = []
        for repository in map(self._repository, roots.resolve(where)):
            if self._serve:
                if not repository.busy and (repository.retry_due or not repository.started):
                    repository.await_ticket(repository.look(), time.monotonic() + 0.2)
            elif not (repository.busy or self._filling) and report.ever_indexed(repository):
                repository.await_ticket(repository.look(), time.monotonic() + _STATUS_WAIT)
            found.append(self._status(repository))
        return found

    def loaded(self) -> list[Status]:
        return [self._status(repository) for repository in self._all()]

    def files(self, where: Where, *, skipped: bool = False) -> list[FileInfo]:
        target = only(roots.resolve(where))
        wait = _FILES_WAIT if self._serve else None
        return self._fresh([target], wait, lambda opened, _: report.files(opened[0], target.prefixes, skipped))

    def read(self, where: Where) -> Hit:
        target = only(roots.resolve(where))

        def read(opened: list[Repository], _: list[str]) -> Hit:
            with self._source(target, opened[0], Query("outline")) as source:
                return whole_file(source)

        return self._fresh([target], _FILES_WAIT, read)

    def estimate(self, where: Where) -> tuple[int, int]:
        def count(opened: list[Repository], _: list[str]) -> tuple[int, int]:
            models = self._filler.models
            counts = [backfill.estimate(each.store, model) for each in opened if (model := models.embedder_for(each))]
            return sum(inputs for inputs, _ in counts), sum(tokens for _, tokens in counts)

        if not self._serve:
            return self._fresh(roots.resolve(where), None, count)
        engine = Engine(self.settings)  # of its own, as a service would begin to embed whatever it indexes
        try:
            return engine.estimate(where)
        finally:
            engine.close()

    def configure(self, settings: Settings) -> None:
        """Takes new settings, all but the store's, without interrupting search."""
        self._filler.configure(settings)
        old, self.settings = self.settings, settings
        if old.service.watcher != settings.service.watcher:
            self.unload(0)
        elif (old.index, old.summaries) != (settings.index, settings.summaries):
            for repository in self._all():
                repository.request({""})

    def unload(self, idle_seconds: float) -> None:
        for repository in self._all():
            idle = time.monotonic() - self._used[repository.root][0] >= idle_seconds
            working = repository.busy or self._embedding(repository)
            if not idle_seconds or (idle and not working) or not repository.root.is_dir():
                self._drop(repository.root)
        if not self._open:
            self._pool.trim(0)

    def forget(self, root: Path) -> None:
        self._drop(root)
        self._store(root).delete()

    def clean(self) -> tuple[list[str], int]:
        self.unload(math.inf)
        if not self._database:
            return maintenance.clean()
        from freshdex.store.postgres.store import clean

        return clean(self._database, config.state_dir())

    def close(self) -> None:
        self._closed = True
        for repository in self._all():
            repository.stop.set()
        self._filler.close()
        for root in list(self._doors):
            self._drop(root)
        self._pool.close()
        if self._database:
            self._database.close()

    def _all(self) -> list[Repository]:
        return list(self._open.values())

    def _drop(self, root: Path) -> None:
        with self._doors.setdefault(root, threading.Lock()):
            repository = self._open.pop(root, None)
        if repository:
            repository.close()

    def _repository(self, target: Target) -> Repository:
        root = target.root
        self._used[root] = time.monotonic(), target.name
        if repository := self._open.get(root):
            return repository
        with self._doors.setdefault(root, threading.Lock()):
            if self._closed:
                raise FreshdexError("service", "freshdex is shutting down, or this index was closed.")
            if root not in self._open:
                store = self._store(root)
                watcher = open_watcher(root, self.settings.service.watcher == "portable") if self._watch else None
                repository = Repository(
                    root, store, self._pool, self._current, watcher, lambda: self._prepare(root, store), self._changed
                )
                if self._serve:
                    threading.Thread(target=repository.listen, name="freshdex-watch", daemon=True).start()
                self._open[root] = repository
            return self._open[root]

    def _store(self, root: Path) -> LocalStore | PostgresStore:
        if not self._database:
            return LocalStore(config.state_dir(), root)
        from freshdex.store.postgres.store import for_folder

        return for_folder(self._database, config.state_dir(), root)

    def _current(self) -> tuple[Settings, str]:
        summarizer = self._filler.models.summarizer
        return self.settings, summarizer.name if summarizer else ""

    def _prepare(self, root: Path, store: Store) -> None:
        if not (isinstance(store, LocalStore) and maintenance.adopt_sibling(root, store)):
            self._pool.warm(2)

    def _changed(self) -> None:
        if not any(repository.busy for repository in self._all()):
            self._pool.trim(1)  # one stays warm, as the next save should be searchable at once
        self._filler.wake()

    def _fresh(
        self, targets: Sequence[Target], wait: float | None, read: Callable[[list[Repository], list[str]], T]
    ) -> T:
        """Passes the freshness barrier, then reads. `read` is told why any repository may be behind its disk."""
        deadline = math.inf if wait is None else time.monotonic() + wait
        for last_try in (False, False, True):
            opened = [self._repository(target) for target in targets]
            tickets = [repository.look() for repository in opened]
            notes = [each.await_ticket(ticket, deadline) for each, ticket in zip(opened, tickets, strict=True)]
            for repository in opened:
                error = repository.error
                if error and (error.code in ("bad_settings", "newer_format") or not report.ever_indexed(repository)):
                    raise error
            prefix = [f"{target.name}: " if len(targets) > 1 else "" for target in targets]
            try:
                return read(opened, [name + note for name, note in zip(prefix, notes, strict=True) if note])
            except Damaged:
                if last_try:
                    raise
                for repository in opened:
                    repository.recover()
        raise AssertionError("unreachable")

    def _source(self, target: Target, repository: Repository, query: Query) -> AbstractContextManager[Source]:
        embedder, remote = self._filler.models.embedder_for(repository), repository.own.allow_remote
        return open_source(target, str(target.root), repository.store, query, embedder, remote)

    def _finish(self, repository: Repository, ticket: int) -> None:
        self._filling += 1
        try:
            while True:
                repository.await_ticket(ticket, math.inf, patient=True)
                if repository.error:
                    raise repository.error
                if repository.stop.is_set() or not self._filler.owes(repository):
                    return
                self._filler.step(repository)
                ticket = repository.request(())
        finally:
            self._filling -= 1

    def _embedding(self, repository: Repository) -> bool:
        return bool(self._serve or self._filling) and self._filler.owes(repository)

    def _vector_cure(self, repository: Repository) -> str:
        if error := self._filler.error(repository):
            self._filler.wake()
        return error or ("The rest are being made." if self._serve else "`freshdex index` makes the rest.")

    def _status(self, repository: Repository) -> Status:
        return report.status(
            repository,
            self._used[repository.root][1],
            self._filler.models.embedder_for(repository),
            watching=self._serve,
            embedding=self._embedding(repository),
            vector_error=self._filler.error(repository),
        )


def _open_database(settings: Settings) -> Database | None:
    if not settings.store.url:
        return None
    from freshdex.store.postgres.database import Database

    return Database(settings.store.url)
