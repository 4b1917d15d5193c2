"""An Engine's methods, answered from the database alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from freshdex.api.operations import Outline
from freshdex.api.query import Query
from freshdex.core import cancellation, system
from freshdex.core.errors import FreshdexError
from freshdex.core.origins import Clone
from freshdex.core.places import Where
from freshdex.core.records import INDEX_FORMAT
from freshdex.core.results import FileInfo, Hit, Results, Status
from freshdex.core.settings import Settings
from freshdex.engine import asking
from freshdex.engine.team import places, report
from freshdex.engine.team.node import Node
from freshdex.engine.team.worker import Worker
from freshdex.indexing import backfill, leases
from freshdex.indexing.scheduler import open_models
from freshdex.models.gate import Gate
from freshdex.queries.answer import answer
from freshdex.queries.source import Source
from freshdex.store.keywords import DamagedKeywords
from freshdex.store.postgres import registry
from freshdex.store.postgres.records import State
from freshdex.store.postgres.store import clean
from freshdex.workspace import names
from freshdex.workspace.repos import Repo
from freshdex.workspace.roots import Target

T = TypeVar("T")

MOST_WAIT = 20.0  # for a worker, as there may be none
_WAIT_STEP = 0.05
_RELOAD_SECONDS = 20.0  # before a model that failed to load is tried again
_MOST_NOTES = 8
_CALLERS_OWN = ("bad_request", "bad_pattern", "bad_root", "not_found", "too_large")  # errors that quote only the caller


class Team:
    """Safe to share between threads. Its role says what it does unasked; in any role, it answers."""

    busy = True  # a node never stops for being idle: no client could start it again
    model_failed = False  # a worker's failure, which no variable of a client could cure

    def __init__(self, settings: Settings) -> None:
        self._node = node = Node(settings)
        self._warmed: dict[str, int] = {}
        self._worker = Worker(node) if settings.service.role != "search" else None
        node.repeat("caches", self._tend_caches)
        if settings.service.role != "worker":
            node.repeat("models", self._load_models)

    def locate(self, where: Where, clone: Clone | None) -> Where:
        if where.repos and where.root is not None:
            raise FreshdexError("bad_request", "Give a root or the names of repositories, not both.")
        if where.repos:
            return where
        return self._read(lambda: places.locate(where, clone, self._known(), self._exists))

    def ask(self, query: Query) -> Results:
        began = time.perf_counter()
        self._wait(query.where, query.wait)

        def read() -> Results:
            targets = asking.aim(query, partial(places.resolve, known=self._known(), exists=self._exists))
            states = list(map(self._state, targets))
            with ExitStack() as stack:
                sources = [stack.enter_context(self._source(target, query)) for target in targets]
                results = answer(query, sources, self._node.models.reranker)
                behind = [*filter(None, map(report.behind, states)), *asking.keyword_notes(sources)]
                notes = behind[:_MOST_NOTES] + [self._node.scrub(note) for note in results.notes]
                if any(map(asking.lacks_vectors, sources)):
                    cure = max(each.model_error for each in states) or "The rest are being made."
                    notes.append(asking.vector_note(results.vector_coverage, cure))
            return replace(
                results,
                fresh=not behind,
                notes=(*notes, report.LOCAL_EDITS),
                commits={each.name: each.commit for each in states if each.commit},
            )

        return replace(self._read(read), took_ms=round((time.perf_counter() - began) * 1000, 1))

    def index(self, where: Where, *, force: bool = False) -> list[Status]:
        states = self._read(lambda: list(map(self._state, self._resolve(where))))
        with self._scrubbed():
            for state in states:
                registry.ask(self._node.database, state, force=force)
        return self.status(where)

    def status(self, where: Where) -> list[Status]:
        return self._read(lambda: [self._status(self._state(target)) for target in self._resolve(where)])

    def loaded(self) -> list[Status]:
        """Every registered repository, or none while the database cannot be reached."""
        try:
            return [status for status, _ in self.survey()]
        except FreshdexError:
            return []

    def survey(self) -> list[tuple[Status, float]]:
        """Each repository's status, and the seconds since it was last fetched."""
        return self._read(lambda: [(self._status(state), state.age) for state in self._known()])

    def files(self, where: Where, *, skipped: bool = False) -> list[FileInfo]:
        self._wait(where, None)
        found = self._one(where, lambda source: list(map(report.file, source.files)))
        return [each for each in found if not skipped or each.state == "skipped"]

    def read(self, where: Where) -> Hit:
        return self._one(where, asking.whole_file)

    def estimate(self, where: Where) -> tuple[int, int]:
        def count() -> list[tuple[int, int]]:
            node, states = self._node, map(self._state, self._resolve(where))
            return [
                backfill.estimate(node.store(state.key), Gate.of_commit(state.allow_remote), embedder)
                for state in states
                if (embedder := node.embedder(state))
            ]

        counts = self._read(count)
        return sum(inputs for inputs, _ in counts), sum(tokens for _, tokens in counts)

    def repos(self) -> list[Repo]:
        return list(map(_listed, self._read(self._known)))

    def add(self, url: str, name: str | None, branch: str | None, *, owner: bool) -> Repo:
        """Registers a git URL for the workers to fetch. Only the `owner` may name a repository on the server's disk."""
        places.check_source(url, name, branch, owner=owner)
        with self._scrubbed():
            choose = partial(places.choose, url, name, branch or "")
            return _listed(registry.add(self._node.database, url, branch or "", choose))

    def remove(self, name: str) -> Repo:
        state = names.find(self._read(self._known), name)
        with self._scrubbed():
            self._node.store(state.key).delete()
        return _listed(state)

    def configure(self, settings: Settings) -> None:
        self._node.models = open_models(settings, self._node.models)

    def unload(self, idle_seconds: float) -> None:
        """Nothing is unloaded: keyword indexes are mapped files, which the system pages out."""

    def clean(self) -> tuple[list[str], int]:
        with self._scrubbed():
            return [], clean(self._node.database, system.state_dir(), leases.unused)[1]

    def close(self) -> None:
        self._node.close()
        if self._worker:
            self._worker.close()

    def _read(self, work: Callable[[], T]) -> T:
        """Runs `work` in one moment of the database. A lost connection, or a damaged cache, gets another try."""
        with self._scrubbed():
            try:
                with self._node.database.reading():
                    return work()
            except FreshdexError as error:
                if error.code != "storage":
                    raise
                if isinstance(error, DamagedKeywords):
                    for key in self._node.held():
                        self._node.store(key).recover()
            with self._node.database.reading():
                return work()

    @contextmanager
    def _scrubbed(self) -> Iterator[None]:
        try:
            yield
        except FreshdexError as error:
            if error.code in _CALLERS_OWN:
                raise
            raise FreshdexError(error.code, self._node.scrub(error.message)) from None

    def _wait(self, where: Where, wait: float | None) -> None:
        """For the repositories that were named. Among all of a team's, one or another is always being indexed."""
        if places.EVERY in where.repos:
            return
        wanted = {name.casefold() for name in where.repos or (path.partition("/")[0] for path in where.paths)}
        deadline = time.monotonic() + (MOST_WAIT if wait is None else min(wait, MOST_WAIT))
        while wanted and time.monotonic() < deadline:
            if not any(each.name.casefold() in wanted and report.pending(each) for each in self._read(self._known)):
                return
            time.sleep(_WAIT_STEP)
            cancellation.check()

    def _known(self) -> list[State]:
        return registry.registered(self._node.database)

    def _resolve(self, where: Where) -> list[Target]:
        return places.resolve(where, self._known(), self._exists)

    def _state(self, target: Target) -> State:
        return registry.current(self._node.database, target.root.name)

    def _exists(self, state: State, path: str) -> bool:
        """Before its first commit is whole, a repository may yet turn out to have any path."""
        return not state.commit or registry.has_path(self._node.database, state, path)

    def _source(self, target: Target, query: Query) -> AbstractContextManager[Source]:
        node, state = self._node, self._state(target)
        store, embedder = node.store(state.key), node.embedder(state)
        gate = Gate.of_commit(state.allow_remote)
        return asking.open_source(target, places.root_of(state), store, query, embedder, gate)

    def _one(self, where: Where, use: Callable[[Source], T]) -> T:
        def read() -> T:
            with self._source(asking.only(self._resolve(where)), Query(Outline())) as source:
                return use(source)

        return self._read(read)

    def _status(self, state: State) -> Status:
        return report.status(state, self._node.store(state.key), self._node.embedder(state))

    def _tend_caches(self) -> None:
        """Drops what belongs to removed repositories, and follows new commits so that no query has to."""
        node = self._node
        held = node.held()  # first, so that a repository added just now is not taken for a removed one
        known = self._known()
        for key in set(held) - {state.key for state in known}:
            node.drop(key)
        if node.settings.service.role == "worker":
            return
        for state in known:
            changed = self._warmed.get(state.key) != state.generation
            if changed and state.format == INDEX_FORMAT and not node.stop.is_set():
                with node.store(state.key).snapshot() as snapshot:
                    if embedder := node.embedder(state):
                        snapshot.coverage(backfill.space_of(embedder, Gate.of_commit(state.allow_remote)))
                self._warmed[state.key] = state.generation

    def _load_models(self) -> None:
        """A query never waits for a download, and no indexing here would ever ask for one."""
        node = self._node
        try:
            for model in {node.models.embedder, node.models.reranker, *map(node.embedder, self._known())}:
                if model:
                    model.load(download=True)
        except FreshdexError as error:
            if error.code == "provider":
                node.stop.wait(_RELOAD_SECONDS)
            raise


def _listed(state: State) -> Repo:
    url = None if places.is_on_server(state.url) else state.url
    return Repo(state.name, places.root_of(state), url, state.branch or None)
