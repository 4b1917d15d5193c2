"""Which models serve a repository, and the one budget under which they fill in vectors and summaries."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings, Settings
from freshdex.indexing import backfill
from freshdex.indexing.repository import Repository
from freshdex.models import Embedder, Reranker, open_embedder, open_reranker
from freshdex.models.summaries import Summarizer
from freshdex.store import Damaged

log = logging.getLogger(__name__)

SETTLE_SECONDS = 0.5  # lets the first query, or a burst of saves, finish before any vector is made
RETRY_SECONDS = 60.0


@dataclass(frozen=True, eq=False)
class Models:
    settings: Settings
    embedder: Embedder | None
    private: Embedder | None  # for repositories that refuse remote providers
    reranker: Reranker | None
    summarizer: Summarizer | None

    def embedder_for(self, repository: Repository) -> Embedder | None:
        return self.private if repository.gate.refuses_all else self.embedder

    @property
    def remote_names(self) -> frozenset[str]:
        """Those that would be sent all of a repository."""
        embedder = self.embedder if self.embedder and self.embedder.remote else None
        return frozenset(model.name for model in (embedder, self.summarizer) if model)

    def close(self) -> None:
        for model in {self.embedder, self.private, self.reranker, self.summarizer}:
            if model:
                model.close()


def open_models(settings: Settings, old: Models | None = None) -> Models:
    """Keeps each of the `old` models whose settings are unchanged."""
    if old and old.settings.embedding == settings.embedding:
        embedder, private = old.embedder, old.private
    else:
        embedder = open_embedder(settings.embedding)
        private = open_embedder(EmbeddingSettings()) if embedder and embedder.remote else embedder
    reranker = old.reranker if old and old.settings.rerank == settings.rerank else open_reranker(settings.rerank)
    if old and old.settings.summaries == settings.summaries:
        summarizer = old.summarizer
    else:
        summarizer = Summarizer(settings.summaries) if settings.summaries.model else None
    return Models(settings, embedder, private, reranker, summarizer)


class Goal(NamedTuple):
    """There may be work to do whenever any of this changes."""

    revision: int
    orders: int
    models: Models
    allowed: frozenset[str]


@dataclass
class Progress:
    """Only the filling thread writes `settled`, and only others move the goal, so no work can be forgotten."""

    orders: int = 0  # how many times a user has asked for this repository to be indexed now
    queried: bool = False  # a look at its status or its files starts no model
    allowed: frozenset[str] = frozenset()  # the remote models that were set at the last query or order
    settled: Goal | None = None  # the goal last reached, or given up on
    error: str | None = None
    settled_at: float = 0.0
    failures: dict[str, str] = field(default_factory=dict)  # by stage, on the way to the present goal

    def settle(self, goal: Goal) -> None:
        self.error, self.failures = " ".join(self.failures.values()) or None, {}
        self.settled_at, self.settled = time.monotonic(), goal


def _embedder(repository: Repository, goal: Goal) -> Embedder | None:
    embedder = goal.models.embedder_for(repository)
    return embedder if embedder and (not embedder.remote or embedder.name in goal.allowed) else None


def _summarizer(repository: Repository, goal: Goal) -> Summarizer | None:
    summarizer = goal.models.summarizer
    return summarizer if summarizer and summarizer.name in goal.allowed and not repository.gate.refuses_all else None


class EmbeddingScheduler:
    def __init__(self, settings: Settings, repositories: Callable[[], Sequence[Repository]]) -> None:
        self.models = open_models(settings)
        self._repositories = repositories
        self._progress: WeakKeyDictionary[Repository, Progress] = WeakKeyDictionary()
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._thread = threading.Thread(target=self._work, name="freshdex-fill", daemon=True)
        self._thread.start()

    def configure(self, settings: Settings) -> None:
        """A query may still be using a replaced model, so that one is left for the garbage collector to close."""
        self.models = open_models(settings, self.models)
        self.wake()

    def wake(self) -> None:
        self._wake.set()

    def allow(self, repository: Repository, *, remote: bool) -> None:
        """Lets local models work on this repository; with `remote`, also the remote ones that are set now."""
        progress = self._of(repository)
        allowed = self.models.remote_names if remote else progress.allowed
        if not progress.queried or allowed != progress.allowed:
            progress.queried, progress.allowed = True, allowed
            self.wake()

    def order(self, repository: Repository) -> None:
        """Asks for this repository to be filled now, on every core, even if that failed before."""
        self.allow(repository, remote=True)
        self._of(repository).orders += 1
        self.wake()

    def owes(self, repository: Repository) -> bool:
        progress, goal = self._of(repository), self._goal(repository)
        has_model = _embedder(repository, goal) or _summarizer(repository, goal) or goal.models.reranker
        return progress.queried and bool(has_model) and not repository.error and progress.settled != goal

    def error(self, repository: Repository) -> str | None:
        return None if self.owes(repository) else self._of(repository).error

    def step(self, repository: Repository) -> None:
        """A few seconds of what is owed."""
        progress, goal = self._of(repository), self._goal(repository)
        urgent = progress.orders > (progress.settled.orders if progress.settled else 0)
        try:
            if not self._fill(repository, goal, urgent):
                progress.settle(goal)
        except Damaged:
            repository.recover()

    def close(self) -> None:
        self._stop.set()
        self.wake()
        if self._thread:
            self._thread.join(3)
        if not (self._thread and self._thread.is_alive()):
            self.models.close()

    def _of(self, repository: Repository) -> Progress:
        return self._progress.setdefault(repository, Progress())

    def _goal(self, repository: Repository) -> Goal:
        progress = self._of(repository)
        return Goal(repository.revision, progress.orders, self.models, progress.allowed)

    def _fill(self, repository: Repository, goal: Goal, urgent: bool) -> bool:
        """Whether more may be owed. One model's failure does not hold up the others."""
        models, gate, refusing = goal.models, repository.gate, repository.gate.refusing

        def stopped() -> bool:
            return repository.stop.is_set() or self.models is not models or gate.refusing != refusing

        def embed() -> bool:
            if not (embedder := _embedder(repository, goal)):
                return False
            if urgent:
                embedder.load(download=True)  # queries need it, even when no vector is owed
            threads = embedder.concurrency if urgent or embedder.remote else 1
            return backfill.embed_some(repository.store, gate, embedder, threads, stopped)

        def fetch_reranker() -> bool:
            if models.reranker:
                models.reranker.load(download=True)
            return False

        def summarize() -> bool:
            if not (summarizer := _summarizer(repository, goal)):
                return False
            paths, more = backfill.summarize_some(repository.store, gate, summarizer, stopped)
            ticket = repository.catch_up(path for path in paths if path not in repository.postponed)
            repository.await_ticket(ticket, math.inf, patient=True)
            return more

        progress = self._of(repository)
        for stage in (embed, fetch_reranker, summarize):
            try:
                if stage.__name__ not in progress.failures and stage():
                    return True
            except Damaged:
                raise
            except FreshdexError as error:
                log.warning("%s: %s", repository.root, error)
                progress.failures[stage.__name__] = str(error)
        return False

    def _work(self) -> None:
        while self._wake.wait() and not self._stop.wait(SETTLE_SECONDS):
            self._wake.clear()
            for repository in self._repositories():
                progress = self._of(repository)
                if progress.settled and progress.error and time.monotonic() > progress.settled_at + RETRY_SECONDS:
                    progress.settled = progress.settled._replace(revision=-1)  # no goal has it, so this is tried again
            while not self._stop.is_set() and (due := [each for each in self._repositories() if self._due(each)]):
                for repository in due:
                    self._guarded_step(repository)

    def _due(self, repository: Repository) -> bool:
        return bool(repository.revision) and not repository.stop.is_set() and self.owes(repository)

    def _guarded_step(self, repository: Repository) -> None:
        try:
            self.step(repository)
        except Exception as error:  # every other repository depends on this thread
            log.exception("Embedding %s failed", repository.root)
            progress = self._of(repository)
            progress.failures["unexpected"] = f"Embedding failed: {error}"
            progress.settle(self._goal(repository))
