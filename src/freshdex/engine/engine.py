"""Any number of repositories behind one parse pool and one set of models. Every front end asks this."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from freshdex.api.operations import Outline
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import FileInfo, Hit, Results, Status
from freshdex.core.settings import Settings
from freshdex.engine.asking import aim, keyword_notes, lacks_vectors, only, open_source, vector_note, whole_file
from freshdex.engine.folders import Catalog
from freshdex.indexing import backfill, report
from freshdex.indexing.barrier import within
from freshdex.indexing.postponed import LARGE_BYTES
from freshdex.indexing.repository import Repository
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.queries import prefilter
from freshdex.queries.answer import answer
from freshdex.queries.source import Source
from freshdex.store import Damaged
from freshdex.workspace import listing, reading, repos, roots
from freshdex.workspace.roots import Target

T = TypeVar("T")

_STATUS_WAIT = 2.0
_FILES_WAIT = 20.0
_ATTEMPTS = 3  # at one read, if an index turns out to be damaged or is reopened meanwhile


class Engine:
    """Safe to share between threads. With `watch`, a query checks a watcher instead of every file. With `serve`,
    changes are also indexed as they happen, and vectors are made in the background. For `isolated`, see Catalog."""

    def __init__(self, settings: Settings, *, watch: bool = False, serve: bool = False, isolated: bool = False) -> None:
        self.settings = settings
        self._serve = serve
        self._filling = 0  # calls to `index` that are filling in process
        self._filler = EmbeddingScheduler(settings, lambda: self._catalog.repositories())
        self._catalog: Catalog = Catalog(
            self._current, self._filler.wake, self._embedding, watch=watch or serve, listen=serve, isolated=isolated
        )
        if serve:
            self._filler.start()

    @property
    def busy(self) -> bool:
        return any(repository.busy or self._embedding(repository) for repository in self._catalog.repositories())

    @property
    def model_failed(self) -> bool:
        return any(map(self._filler.error, self._catalog.repositories()))

    def ask(self, query: Query) -> Results:
        began = time.perf_counter()
        targets = aim(query, roots.resolve)
        deadline = _deadline(query.wait)

        def read(opened: list[Repository], behind: list[str]) -> Results:
            with ExitStack() as stack:
                pairs = list(zip(targets, opened, strict=True))
                sources = [stack.enter_context(self._source(target, repository, query)) for target, repository in pairs]
                behind += keyword_notes(sources)
                results = answer(query, sources, self._filler.models.reranker)
                notes = [*behind, *results.notes]
                for repository, source in zip(opened, sources, strict=True):
                    self._filler.allow(repository, remote=True)
                    notes += self._notes(repository, source, fresh=not behind)
            return replace(results, fresh=not behind, notes=tuple(dict.fromkeys(notes)))

        scoped = targets if prefilter.reads_only_its_paths(query) else [replace(one, prefixes=()) for one in targets]
        results, behind_disk = self._read_fresh(scoped, deadline, read, query)
        if any((hit.root, hit.path) in behind_disk for hit in results.results if behind_disk):  # found by meaning
            results, _ = self._read_fresh(scoped, deadline, read)
        return replace(results, took_ms=round((time.perf_counter() - began) * 1000, 1))

    def index(self, where: Where, *, force: bool = False) -> list[Status]:
        """A registered URL is fetched first. If that fails, its clone is indexed as it is, and the error raised."""
        statuses, fetch_error = [], None
        try:
            repos.fetch(where.repos)
        except FreshdexError as error:
            fetch_error = error
        for target in roots.resolve(where):
            with self._catalog.using([target]) as (repository,):
                ticket = repository.barrier.request({""}, urgent=True, force=force)
                self._filler.order(repository)
                if not self._serve:
                    self._finish(repository, ticket)
                statuses.append(self._status(target.name, repository))
        if fetch_error:
            raise fetch_error
        return statuses

    def status(self, where: Where) -> list[Status]:
        """May index text, but starts no model."""
        statuses = []
        for target in roots.resolve(where):
            with self._catalog.using([target]) as (repository,):
                if self._serve:
                    if not repository.busy and (repository.retry_due or not repository.barrier.started):
                        repository.await_ticket(repository.look(), _deadline(0.2))
                elif not (repository.busy or self._filling) and report.ever_indexed(repository):
                    repository.await_ticket(repository.look(), _deadline(_STATUS_WAIT))
                statuses.append(self._status(target.name, repository))
        return statuses

    def loaded(self) -> list[Status]:
        return [self._status(name, repository) for name, repository in self._catalog.loaded()]

    def await_text(self, where: Where) -> None:
        """Brings the text up to date, and starts no model."""
        self._read_fresh(roots.resolve(where), math.inf, lambda opened, behind: None)

    def warm(self, where: Where) -> None:
        """As `await_text`, and then local models may begin."""

        def allow(opened: list[Repository], _: list[str]) -> None:
            for repository in opened:
                self._filler.allow(repository, remote=False)

        self._read_fresh(roots.resolve(where), math.inf, allow)

    def files(self, where: Where, *, skipped: bool = False) -> list[FileInfo]:
        target = only(roots.resolve(where))

        def read(opened: list[Repository], _: list[str]) -> list[FileInfo]:
            return report.files(opened[0], target.prefixes, skipped)

        return self._read_fresh([target], _deadline(_FILES_WAIT if self._serve else None), read)[0]

    def read(self, where: Where) -> Hit:
        target = only(roots.resolve(where))

        def read(opened: list[Repository], _: list[str]) -> Hit:
            with self._source(target, opened[0], Query(Outline())) as source:
                return whole_file(source)

        return self._read_fresh([target], _deadline(_FILES_WAIT), read)[0]

    def estimate(self, where: Where) -> tuple[int, int]:
        def count(opened: list[Repository], _: list[str]) -> tuple[int, int]:
            counts = [
                backfill.estimate(repository.store, repository.gate, embedder)
                for repository in opened
                if (embedder := self._filler.models.embedder_for(repository))
            ]
            return sum(inputs for inputs, _ in counts), sum(tokens for _, tokens in counts)

        whole = [replace(target, prefixes=()) for target in roots.resolve(where)]
        return self._read_fresh(whole, math.inf, count)[0]

    def configure(self, settings: Settings) -> None:
        """Takes new settings, all but the store's. A query that is under way goes on under them."""
        self._filler.configure(settings)
        old, self.settings = self.settings, settings
        new_rules = (old.index, old.summaries) != (settings.index, settings.summaries)
        if new_rules or old.service.watcher != settings.service.watcher:
            self._catalog.reopen()

    def unload(self, idle_seconds: float) -> None:
        self._catalog.unload_idle(idle_seconds)

    def forget(self, root: Path) -> None:
        self._catalog.forget(root)

    def clean(self) -> tuple[list[str], int]:
        return self._catalog.clean()

    def release_files(self) -> bool:
        return self._catalog.release_files()

    def close(self) -> None:
        self._catalog.stop()
        self._filler.close()
        self._catalog.close()

    def _current(self) -> tuple[Settings, str]:
        summarizer = self._filler.models.summarizer
        return self.settings, summarizer.name if summarizer else ""

    def _read_fresh(
        self,
        targets: Sequence[Target],
        deadline: float,
        read: Callable[[list[Repository], list[str]], T],
        query: Query | None = None,
    ) -> tuple[T, set[tuple[str, str]]]:
        """Passes the freshness barrier, then reads. `read` is told why any repository may be behind its disk.

        Also gives the root and path of each postponed file that was not waited for, as `query` cannot match it.
        """
        attempts_left = _ATTEMPTS
        while True:
            attempts_left -= 1
            with self._catalog.using(targets) as opened:
                try:
                    behind, not_awaited = self._pass_barrier(targets, opened, deadline, query)
                    reopened = any(repository.stop.is_set() for repository in opened) and not self._catalog.closed
                    if not (reopened and attempts_left):
                        return read(opened, behind), not_awaited
                except Damaged:
                    if not attempts_left:
                        raise
                    for repository in opened:
                        repository.recover()

    def _pass_barrier(
        self, targets: Sequence[Target], opened: list[Repository], deadline: float, query: Query | None
    ) -> tuple[list[str], set[tuple[str, str]]]:
        behind, not_awaited = [], set()
        tickets = [repository.look() for repository in opened]
        for target, repository, ticket in zip(targets, opened, tickets, strict=True):
            note, postponed = self._await_files(target, repository, ticket, deadline, query)
            error = repository.error
            if error and (error.code in ("bad_settings", "newer_format") or not report.ever_indexed(repository)):
                raise error
            if note:
                behind.append(f"{target.name}: {note}" if len(targets) > 1 else note)
            not_awaited |= {(str(target.root), path) for path in postponed}
        return behind, not_awaited

    def _await_files(
        self, target: Target, repository: Repository, ticket: int, deadline: float, query: Query | None
    ) -> tuple[str | None, set[str]]:
        """Waits for the files that the query can match. Gives why it could not, and the postponed files left over."""
        in_scope, postponed = within(target.prefixes), repository.postponed.paths()
        note = repository.await_ticket(ticket, deadline, matters=lambda path: in_scope(path) and path not in postponed)
        postponed = set(filter(in_scope, postponed | repository.postponed.paths()))
        needed = self._matching(target, repository, query, postponed) if query and postponed else postponed
        if needed:
            note = repository.await_ticket(repository.catch_up(needed), deadline)
        return note, postponed - needed

    def _matching(self, target: Target, repository: Repository, query: Query, files: set[str]) -> set[str]:
        """Those of these files that the query may match, as they are stored or as they are on the disk."""
        if not prefilter.reads_only_its_paths(query):
            return files
        reader = reading.Reader(target.root, self.settings.index.max_file_bytes)
        records = repository.store.known(list(files))
        with self._source(target, repository, query) as source:

            def may_match(path: str) -> bool:
                record = records.get(path)
                if record and not source.wanted(record):
                    return False
                # Reading a small file twice would cost about as much as indexing it.
                content = reader.read(path) if record and record.size >= LARGE_BYTES // 2 else None
                if not (record and content) or bool(record.skipped) != bool(content.skipped):
                    return True
                return not record.skipped and prefilter.may_match(source, record, content.data)

            return set(filter(may_match, files))

    def _source(self, target: Target, repository: Repository, query: Query) -> AbstractContextManager[Source]:
        embedder = self._filler.models.embedder_for(repository)
        return open_source(target, str(target.root), repository.store, query, embedder, repository.gate)

    def _notes(self, repository: Repository, source: Source, *, fresh: bool) -> list[str]:
        notes = repository.problems.notes() + repository.gate.warnings
        if lacks_vectors(source):
            notes.append(vector_note(source.coverage, self._vector_cure(repository)))
        if source.query.uses_only_vectors:
            notes += report.withheld_notes(source.space)
        if fresh and (empty := [path for path in source.prefixes or ("",) if not source.snapshot.has(path)]):
            notes += listing.left_out_notes(repository.root, empty, self.settings.index)
        return notes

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
                ticket = repository.barrier.request(())
        finally:
            self._filling -= 1

    def _embedding(self, repository: Repository) -> bool:
        return bool(self._serve or self._filling) and self._filler.owes(repository)

    def _vector_cure(self, repository: Repository) -> str:
        if error := self._filler.error(repository):
            self._filler.wake()
        return error or ("The rest are being made." if self._serve else "`freshdex index` makes the rest.")

    def _status(self, name: str, repository: Repository) -> Status:
        return report.status(
            repository,
            name,
            self._filler.models.embedder_for(repository),
            watching=self._serve,
            embedding=self._embedding(repository),
            vector_error=self._filler.error(repository),
        )


def _deadline(wait: float | None) -> float:
    return math.inf if wait is None else time.monotonic() + wait
