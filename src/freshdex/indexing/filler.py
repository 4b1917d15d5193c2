"""Which models serve a repository, and the one budget under which they fill in vectors and summaries."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from freshdex.config import EmbeddingSettings, Settings
from freshdex.embedding import Embedder, Reranker, open_embedder, open_reranker
from freshdex.embedding.summaries import Summarizer
from freshdex.indexing import backfill
from freshdex.indexing.repository import Repository
from freshdex.model import FreshdexError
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
        return self.embedder if repository.own.allow_remote else self.private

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
    summarizer = Summarizer(settings.summaries) if settings.summaries.model else None
    return Models(settings, embedder, private, reranker, summarizer)


@dataclass
class Progress:
    """Only the filling thread writes `settled`, and only others move the goal, so no work can be forgotten."""

    orders: int = 0  # how many times a user has asked for this repository to be indexed now
    settled: tuple[int, int, Models] | None = None  # the goal last reached, or given up on
    error: str | None = None
    failed_at: float = 0.0


class Filler:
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

    def wake(self) -> None:
        self._wake.set()

    def order(self, repository: Repository) -> None:
        """Asks for this repository to be filled now, on every core, even if that failed before."""
        self._of(repository).orders += 1
        self.wake()

    def owes(self, repository: Repository) -> bool:
        models = self.models
        if repository.error or not (models.embedder or models.summarizer or models.reranker):
            return False
        return self._of(repository).settled != self._goal(repository)

    def error(self, repository: Repository) -> str | None:
        return None if self.owes(repository) else self._of(repository).error

    def step(self, repository: Repository) -> None:
        """A few seconds of what is owed."""
        progress, goal = self._of(repository), self._goal(repository)
        urgent = progress.orders > (progress.settled[1] if progress.settled else 0)
        error = None
        try:
            if self._fill(repository, goal[2], urgent):
                return None
        except Damaged:
            repository.recover()
            return
        except FreshdexError as failure:
            error = str(failure)
            log.warning("%s: %s", repository.root, error)
        progress.error, progress.failed_at, progress.settled = error, time.monotonic(), goal

    def close(self) -> None:
        self._stop.set()
        self.wake()
        if self._thread:
            self._thread.join(3)
        if not (self._thread and self._thread.is_alive()):
            self.models.close()

    def _of(self, repository: Repository) -> Progress:
        return self._progress.setdefault(repository, Progress())

    def _goal(self, repository: Repository) -> tuple[int, int, Models]:
        return repository.revision, self._of(repository).orders, self.models

    def _fill(self, repository: Repository, models: Models, urgent: bool) -> bool:
        if embedder := models.embedder_for(repository):
            threads = embedder.concurrency if urgent or embedder.remote else 1
            if backfill.embed_some(repository.store, embedder, threads, repository.stop):
                return True
        if models.reranker:
            models.reranker.load(download=True)
        if models.summarizer and repository.own.allow_remote:
            paths, more = backfill.summarize_some(repository.store, models.summarizer, repository.stop)
            repository.await_ticket(repository.request(paths, quiet=True), math.inf, patient=True)
            return more
        return False

    def _work(self) -> None:
        while self._wake.wait() and not self._stop.wait(SETTLE_SECONDS):
            self._wake.clear()
            for repository in self._repositories():
                progress = self._of(repository)
                if progress.error and time.monotonic() > progress.failed_at + RETRY_SECONDS:
                    progress.settled = progress.settled and (-1, *progress.settled[1:])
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
            progress.error, progress.failed_at = f"Embedding failed: {error}", time.monotonic()
            progress.settled = self._goal(repository)
