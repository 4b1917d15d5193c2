"""Any number of repositories behind one set of models. Every front end asks this."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.records import WHY_NO_SYMBOLS, FileRecord
from freshdex.core.results import FileInfo, Results, Status
from freshdex.core.settings import Settings
from freshdex.engine import dependencies
from freshdex.engine.catalog import Catalog, OpenRepository, T
from freshdex.engine.folders import FolderCatalog
from freshdex.indexing import backfill
from freshdex.indexing.barrier import within
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.parsing.pool import ParsePool
from freshdex.queries.answer import Extras, answer
from freshdex.queries.package_source import without_keys
from freshdex.queries.source import Source
from freshdex.queries.workers import Workers
from freshdex.store import Snapshot

FILES_WAIT_SECONDS = 20.0
KEYWORDS_LAG = "The keyword index is being rewritten, so the latest changes may be missing."


class Engine:
    """Safe to share between threads. The command line uses this and a client's `Remote` alike."""

    def __init__(self, settings: Settings, *, watch: bool = False, serve: bool = False, isolated: bool = False) -> None:
        """With `watch`, a query checks a watcher instead of every file. With `serve`, changes are also indexed as they
        happen and vectors are made in the background; if `store.url` is set, the repositories are the team's. An
        `isolated` engine shares no index with the service, which may hang with a lock held."""
        self._serve = serve
        self.scheduler = EmbeddingScheduler(settings)
        self._pool = ParsePool(settings.index.workers)
        self._last_asked = 0.0
        self.catalog: Catalog
        if serve and settings.store.url:
            from freshdex.engine.team.catalog import TeamCatalog

            self.catalog = TeamCatalog(self.scheduler)
        else:
            self.catalog = FolderCatalog(self.scheduler, watch=watch or serve, serve=serve, isolated=isolated)

    @property
    def settings(self) -> Settings:
        return self.scheduler.models.settings

    @property
    def workers(self) -> Workers:
        return Workers(self._pool, self.settings.index)

    def ask(self, query: Query) -> Results:
        began, deadline = time.perf_counter(), _deadline(query.wait)

        def read(opened: list[OpenRepository]) -> Results:
            with ExitStack() as stack:
                snapshots = [stack.enter_context(repository.store.snapshot()) for repository in opened]
                sources = [self._source(*pair, query) for pair in zip(opened, snapshots, strict=True)]
                stale = [repository.stale for repository in opened if repository.stale]
                if any(map(_keywords_lag, snapshots)):
                    stale.append(KEYWORDS_LAG)

                results = self._answer(query, sources, deadline)
                results = replace(results, fresh=results.fresh and not stale)
                return self.catalog.annotate(results, stale, list(zip(opened, sources, strict=True)))

        results = self.catalog.read(query.where, deadline, read, query)
        self._last_asked = time.monotonic()
        return replace(results, took_ms=round((time.perf_counter() - began) * 1000, 1))

    def index(self, where: Where, *, force: bool = False) -> list[Status]:
        return self.catalog.refresh(where, force=force)

    def status(self, where: Where) -> list[Status]:
        return self.catalog.status(where)

    def clean(self) -> tuple[list[str], int]:
        return self.catalog.clean()

    def repos(self) -> list[dict[str, Any]]:
        return [repo.to_dict() for repo in self.catalog.registered()]

    def add_repo(
        self, source: str, name: str | None, *, branch: str | None, discover: bool, owner: bool = True
    ) -> dict[str, Any]:
        return self.catalog.add(source, name, branch=branch, discover=discover, owner=owner).to_dict()

    def remove_repo(self, name: str) -> dict[str, Any]:
        return self.catalog.remove(name).to_dict()

    def await_text(self, where: Where) -> None:
        """Brings the text up to date, and starts no model."""
        self.catalog.read(where, math.inf, lambda opened: None)

    def files(self, where: Where, *, skipped: bool = False) -> list[FileInfo]:
        def read(opened: list[OpenRepository]) -> list[FileInfo]:
            repository = _single(opened)
            with repository.store.snapshot() as snapshot:
                records = snapshot.files(repository.target.prefixes)

            files = {
                record.path: FileInfo(record.path, "skipped", record.skipped, size=record.size)
                if record.skipped
                else FileInfo(
                    record.path,
                    "indexed",
                    _why_no_symbols(record),
                    record.language,
                    record.kind,
                    record.size,
                    record.chunks,
                )
                for record in records
            }
            if run := repository.run:
                in_scope = within(repository.target.prefixes)
                for position, path in enumerate(run.todo):
                    if in_scope(path) and (path not in files or position >= run.done):
                        files[path] = FileInfo(path, "pending")
            return [files[path] for path in sorted(files) if not skipped or files[path].state == "skipped"]

        return self.catalog.read(where, _deadline(FILES_WAIT_SECONDS if self._serve else None), read)

    def read(self, query: Query, work: Callable[[list[Source]], T]) -> tuple[T, list[str]]:
        """Runs `work` on the query's sources, in place of its handler. Also gives why they may be stale."""

        def read(opened: list[OpenRepository]) -> tuple[T, list[str]]:
            with ExitStack() as stack:
                sources = [self._source(one, stack.enter_context(one.store.snapshot()), query) for one in opened]
                return work(sources), [repository.stale for repository in opened if repository.stale]

        return self.catalog.read(query.where, _deadline(query.wait), read, query)

    def estimate(self, where: Where) -> tuple[int, int]:
        """How many inputs are still to be embedded, and about how many tokens they hold."""

        def count(opened: list[OpenRepository]) -> tuple[int, int]:
            tokens = [
                size
                for repository in opened
                if (embedder := self.scheduler.models.embedder_for(repository.gate))
                for size in backfill.pending_tokens(repository.store, repository.gate, embedder)
            ]
            return len(tokens), sum(tokens)

        return self.catalog.read(where, math.inf, count)

    def configure(self, settings: Settings) -> None:
        """Takes new settings, all but the store's. A query that is under way goes on under them."""
        old = self.settings
        self.scheduler.configure(settings)
        new_rules = (old.index, old.summaries) != (settings.index, settings.summaries)
        if new_rules or old.service.watcher != settings.service.watcher:
            self.catalog.settings_changed()

    def unload_idle(self, seconds: float) -> None:
        self.catalog.unload_idle(seconds)
        self._pool.trim(0 if time.monotonic() - self._last_asked >= seconds else 1)

    def close(self) -> None:
        self.scheduler.stop()
        self._pool.close()
        self.catalog.close()
        self.scheduler.close()

    def _answer(self, query: Query, sources: list[Source], deadline: float) -> Results:
        models = self.scheduler.models
        extras = Extras(models.reranker, models.hint_writer, self.workers)
        if not query.reads_dependencies:
            return answer(query, sources, extras)

        with dependencies.opened(query, sources, extras.workers, deadline) as (source, notes, is_complete):
            results = answer(query, [*sources, source] if source else sources, extras)
        return replace(results, fresh=is_complete, notes=(*map(without_keys, (*results.notes, *notes)),))

    def _source(self, repository: OpenRepository, snapshot: Snapshot, query: Query) -> Source:
        target, gate = repository.target, repository.gate
        embedder = self.scheduler.models.embedder_for(gate)
        space = backfill.space_of(embedder, gate) if embedder else None
        folder = target.root if self.catalog.has_folders else None
        return Source(
            target.name, repository.root, snapshot, query, gate, target.prefixes, embedder, space, target.origin, folder
        )


def _keywords_lag(snapshot: Snapshot) -> bool:
    return snapshot.version.last_chunk > 0 and snapshot.keywords.version != snapshot.version


def _why_no_symbols(record: FileRecord) -> str | None:
    """None for a language with no grammar too, which is no fault of the file."""
    is_unparsed = record.parse_status in ("minified", "failed")
    return f"no symbols: {WHY_NO_SYMBOLS[record.parse_status]}" if is_unparsed else None


def _single(opened: list[OpenRepository]) -> OpenRepository:
    if len(opened) > 1:
        raise FreshdexError("bad_request", "Ask for one repository at a time.")
    return opened[0]


def _deadline(wait: float | None) -> float:
    return math.inf if wait is None else time.monotonic() + wait
