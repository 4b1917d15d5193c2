"""The catalog of a team's registered repositories. It answers from the database alone."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from freshdex.api.query import Query
from freshdex.core import cancellation, system
from freshdex.core.errors import FreshdexError
from freshdex.core.origins import Clone, clone_at
from freshdex.core.places import Where
from freshdex.core.records import INDEX_FORMAT
from freshdex.core.results import Results, Status
from freshdex.engine import status
from freshdex.engine.catalog import CallerLocation, OpenRepository, T, lacks_vectors, resolve_targets, vector_note
from freshdex.engine.team import places
from freshdex.engine.team.node import Node
from freshdex.engine.team.worker import Worker
from freshdex.indexing import backfill, leases
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.models import Embedder, Reranker
from freshdex.models.gate import Gate
from freshdex.queries.source import Source
from freshdex.store import Totals
from freshdex.store.keywords import DamagedKeywords
from freshdex.store.postgres import registry
from freshdex.store.postgres.records import State
from freshdex.store.postgres.store import clean
from freshdex.workspace import names
from freshdex.workspace.repos import Repo
from freshdex.workspace.roots import Target

LOCAL_EDITS = "This answer is from the team's index of pushed commits. Local edits are not in it."
MAX_WAIT_SECONDS = 20.0  # for a worker, as there may be none
WAIT_STEP_SECONDS = 0.05
RELOAD_SECONDS = 20.0  # before a model that failed to load is tried again
MAX_STALE_NOTES = 8
_QUOTE_ONLY_THE_CALLER = ("bad_request", "bad_pattern", "bad_root", "not_found", "too_large")  # so need no scrubbing


class TeamCatalog:
    """The node's role says what it does in the background. In any role, it answers."""

    has_folders = False
    busy = True  # a node never stops for being idle: no client could start it again

    def __init__(self, scheduler: EmbeddingScheduler) -> None:
        self._node = node = Node(scheduler)
        self._warmed: dict[str, int] = {}  # the generation that each repository's caches are at
        self._worker = Worker(node) if node.settings.service.role != "search" else None
        node.repeat("caches", self._update_caches)
        if node.settings.service.role != "worker":
            node.repeat("models", self._load_models)

    def locate(self, where: Where, caller: CallerLocation) -> Where:
        if where.repos and where.root is not None:
            raise FreshdexError("bad_request", "Give a root or the names of repositories, not both.")
        if where.repos:
            return where
        clone = _owners_clone(where, caller.folder) if caller.owner else caller.clone
        return self._in_transaction(lambda: places.locate(where, clone, self._states(), self._exists))

    def read(
        self, where: Where, deadline: float, work: Callable[[list[OpenRepository]], T], query: Query | None = None
    ) -> T:
        self._await_workers(where, min(deadline, time.monotonic() + MAX_WAIT_SECONDS))
        return self._in_transaction(
            lambda: work([self._open(target) for target in resolve_targets(where, query, self._resolve)])
        )

    def annotate(self, results: Results, stale: list[str], sources: Sequence[tuple[OpenRepository, Source]]) -> Results:
        notes = stale[:MAX_STALE_NOTES] + [self._node.scrub(note) for note in results.notes]
        if any(lacks_vectors(source) for _, source in sources):
            advice = max(repository.vector_advice for repository, _ in sources) or "The rest are being made."
            notes.append(vector_note(results.vector_coverage, advice))
        commits = {repository.target.name: repository.commit for repository, _ in sources if repository.commit}
        return replace(results, notes=(*notes, LOCAL_EDITS), commits=commits)

    def refresh(self, where: Where, *, force: bool = False) -> list[Status]:
        states = self._in_transaction(lambda: self._states_at(where))
        with self._scrubbed():
            for state in states:
                registry.request_fetch(self._node.database, state, force=force)
        return self.status(where)

    def status(self, where: Where) -> list[Status]:
        return self._in_transaction(lambda: [self._status(state) for state in self._states_at(where)])

    def loaded(self) -> list[Status]:
        """Every registered repository, or none while the database cannot be reached."""
        try:
            return [repository_status for repository_status, _ in self.survey()]
        except FreshdexError:
            return []

    def survey(self) -> list[tuple[Status, float]]:
        """Each repository's status, and the seconds since it was last fetched."""
        return self._in_transaction(lambda: [(self._status(state), state.age) for state in self._states()])

    def registered(self) -> list[Repo]:
        return [_as_repo(state) for state in self._in_transaction(self._states)]

    def add(self, source: str, name: str | None, *, branch: str | None, discover: bool, owner: bool) -> Repo:
        """Registers a git URL for the workers to fetch. Only the `owner` may name a repository on the server's disk."""
        if discover:
            raise FreshdexError("bad_request", "A team index discovers nothing. Add each repository by its git URL.")
        places.check_source(source, name, branch, owner=owner)
        with self._scrubbed():
            choose = partial(places.choose, source, name, branch or "")
            return _as_repo(registry.add(self._node.database, source, branch or "", choose))

    def remove(self, name: str) -> Repo:
        state = names.find(self._in_transaction(self._states), name)
        with self._scrubbed():
            self._node.store(state.key).delete()
        return _as_repo(state)

    def start(self, first: Where | None) -> None:
        """Its threads are running already."""

    def settings_changed(self) -> None:
        """A worker compares its settings with the index's at each fetch."""

    def unload_idle(self, seconds: float) -> None:
        """Nothing is unloaded: keyword indexes are mapped files, which the system pages out."""

    def release_files(self) -> bool:
        return False

    def clean(self) -> tuple[list[str], int]:
        with self._scrubbed():
            return [], clean(self._node.database, system.state_dir(), leases.unused)[1]

    def close(self) -> None:
        self._node.close()
        if self._worker:
            self._worker.close()

    def _in_transaction(self, work: Callable[[], T]) -> T:
        """Runs `work` on one snapshot of the database. A lost connection, or a damaged cache, gets another try."""
        with self._scrubbed():
            try:
                with self._node.database.reading():
                    return work()
            except FreshdexError as error:
                if error.code != "storage":
                    raise
                if isinstance(error, DamagedKeywords):
                    for key in self._node.local_keys():
                        self._node.store(key).recover()
            with self._node.database.reading():
                return work()

    @contextmanager
    def _scrubbed(self) -> Iterator[None]:
        try:
            yield
        except FreshdexError as error:
            if error.code in _QUOTE_ONLY_THE_CALLER:
                raise
            raise FreshdexError(error.code, self._node.scrub(error.message)) from None

    def _await_workers(self, where: Where, deadline: float) -> None:
        """Only for repositories that were named. Among all of a team's, one or another is always being indexed."""
        named = {name.casefold() for name in where.repos or (path.partition("/")[0] for path in where.paths)}
        while named and places.EVERY not in where.repos and time.monotonic() < deadline:
            if not any(
                state.name.casefold() in named and _is_pending(state) for state in self._in_transaction(self._states)
            ):
                return
            time.sleep(WAIT_STEP_SECONDS)
            cancellation.check()

    def _states(self) -> list[State]:
        return registry.registered(self._node.database)

    def _resolve(self, where: Where) -> list[Target]:
        return places.resolve(where, self._states(), self._exists)

    def _states_at(self, where: Where) -> list[State]:
        return [registry.current(self._node.database, target.root.name) for target in self._resolve(where)]

    def _exists(self, state: State, path: str) -> bool:
        """Before its first commit is complete, a repository may yet turn out to have any path."""
        return not state.commit or registry.has_path(self._node.database, state, path)

    def _open(self, target: Target) -> OpenRepository:
        state = registry.current(self._node.database, target.root.name)
        store, gate, stale = self._node.store(state.key), Gate.of_commit(state.allow_remote), _stale_note(state)
        return OpenRepository(target, places.root_of(state), store, gate, stale, state.model_error, commit=state.commit)

    def _status(self, state: State) -> Status:
        gate, pending = Gate.of_commit(state.allow_remote), _is_pending(state)
        embedder = self._node.scheduler.models.embedder_for(gate)
        totals = Totals(state.files, state.skipped, state.chunks, state.progress, state.indexed_at)
        store = self._node.store(state.key) if state.format == INDEX_FORMAT else None
        stored = status.of_store(state.name, places.root_of(state), totals, store, gate, embedder)

        notes = [*state.notes, *map(self._node.scrub, stored.notes)]
        if pending and not state.applying:
            notes.append("Waiting for a worker to fetch it.")
        if pending:
            progress, phase = status.unfinished(state.progress), "indexing" if state.files else "initializing"
        else:
            progress, phase = state.progress, "error" if state.error else "ready"
        return replace(
            stored,
            status=phase,
            indexing_progress=progress,
            error=state.error if phase == "error" else state.model_error or None,
            embedding=bool(embedder and state.chunks and stored.vector_coverage < 1 and not state.model_error),
            notes=tuple(notes),
            commit=state.commit or None,
        )

    def _update_caches(self) -> None:
        """Drops what belongs to removed repositories, and follows new commits so that no query has to."""
        node = self._node
        local_keys = node.local_keys()  # first, so that a repository added just now is not taken for a removed one
        states = self._states()
        for key in set(local_keys) - {state.key for state in states}:
            node.drop(key)

        if node.settings.service.role == "worker":
            return

        for state in states:
            changed = self._warmed.get(state.key) != state.generation
            if changed and state.format == INDEX_FORMAT and not node.stop.is_set():
                gate = Gate.of_commit(state.allow_remote)
                with node.store(state.key).snapshot() as snapshot:
                    if embedder := node.scheduler.models.embedder_for(gate):
                        snapshot.coverage(backfill.space_of(embedder, gate))
                self._warmed[state.key] = state.generation

    def _load_models(self) -> None:
        """A query never waits for a download, and no indexing here would ever ask for one."""
        models = self._node.scheduler.models
        needed: list[Embedder | Reranker | None] = [models.embedder, models.reranker]
        if not all(state.allow_remote for state in self._states()):
            needed.append(models.local_embedder)
        try:
            for model in filter(None, needed):
                model.load(download=True)
        except FreshdexError:
            self._node.stop.wait(RELOAD_SECONDS)
            raise


def _is_pending(state: State) -> bool:
    """Whether a worker has, or is about to have, text to index."""
    return state.asked > state.served or state.format < INDEX_FORMAT or bool(state.applying and not state.error)


def _stale_note(state: State) -> str | None:
    """Why an answer may not be that of the branch as it was last asked for."""
    if state.error:
        return f"{state.name}: its last update failed, so this answer may be out of date. {state.error}"
    if state.applying and state.applying != state.commit:
        outcome = f"a mix of it and {state.commit[:12]}" if state.commit else "incomplete"
        return f"{state.name}: commit {state.applying[:12]} is being indexed, so this answer may be {outcome}."
    outcome = "out of date" if state.commit else "incomplete"
    waiting = f"{state.name}: it is waiting for a worker to finish, so this answer may be {outcome}. Ask again shortly."
    return waiting if _is_pending(state) else None


def _owners_clone(where: Where, folder: str | None) -> Clone | None:
    """The owner's folders are on this machine, so there is no need to be told about them."""
    path = next(filter(os.path.isabs, (*where.paths, where.root or "", folder or "")), None)
    return clone_at(folder or (path if os.path.isdir(path) else os.path.dirname(path)), path) if path else None


def _as_repo(state: State) -> Repo:
    url = None if places.is_on_server(state.url) else state.url
    return Repo(state.name, places.root_of(state), url, state.branch or None)
