"""Which models serve a repository, and the one thread that has them make its vectors and summaries."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol
from weakref import WeakKeyDictionary

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings, Settings
from freshdex.indexing import backfill
from freshdex.models import Embedder, Reranker, open_embedder, open_reranker
from freshdex.models.gate import Gate
from freshdex.models.hints import HintWriter
from freshdex.models.summaries import Summarizer
from freshdex.store import Damaged, Store

log = logging.getLogger(__name__)

DELAY_SECONDS = 0.5  # lets the first query, or a burst of saves, finish before any vector is made
MODEL_RETRY_SECONDS = 60.0
STORE_RETRY_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Models:
    settings: Settings
    embedder: Embedder | None
    local_embedder: Embedder | None  # for repositories that refuse remote providers
    reranker: Reranker | None
    summarizer: Summarizer | None
    hint_writer: HintWriter | None

    def embedder_for(self, gate: Gate) -> Embedder | None:
        return self.local_embedder if gate.refuses_all else self.embedder

    @property
    def remote_names(self) -> frozenset[str]:
        """Those that would be sent all of a repository."""
        embedder = self.embedder if self.embedder and self.embedder.remote else None
        return frozenset(model.name for model in (embedder, self.summarizer) if model)


def open_models(settings: Settings, old: Models | None = None) -> Models:
    """Keeps each of the `old` models whose settings are unchanged."""
    if old and old.settings.embedding == settings.embedding:
        embedder, local_embedder = old.embedder, old.local_embedder
    else:
        embedder = open_embedder(settings.embedding)
        local_embedder = open_embedder(EmbeddingSettings()) if embedder and embedder.remote else embedder

    reranker = old.reranker if old and old.settings.rerank == settings.rerank else open_reranker(settings.rerank)
    if old and old.settings.summaries == settings.summaries:
        summarizer = old.summarizer
    else:
        summarizer = Summarizer(settings.summaries) if settings.summaries.model else None
    if old and old.settings.search == settings.search:
        hint_writer = old.hint_writer
    else:
        hint_writer = HintWriter(settings.search) if settings.search.hints_model else None
    return Models(settings, embedder, local_embedder, reranker, summarizer, hint_writer)


class Embeddable(Protocol):
    """A folder, or a team's repository on a worker."""

    stop: threading.Event

    @property
    def store(self) -> Store: ...

    @property
    def gate(self) -> Gate: ...

    @property
    def text_version(self) -> object:
        """Changes whenever there may be new text to embed. None while the text must not be used."""

    def summary_lock(self) -> AbstractContextManager[bool]:
        """Gives False if another process is writing this repository's summaries."""

    def may_summarize(self) -> bool:
        """Whether the text in the snapshot that this thread holds may be summarized."""

    def summaries_written(self, paths: list[str], more: bool) -> None:
        """Has these files' records take their summaries."""

    def report_models(self, error: str) -> None:
        """Why the models are failing. Empty if they are not."""

    def recover(self) -> None: ...


class Goal(NamedTuple):
    """There may be work to do whenever any of this changes."""

    text_version: object
    orders: int
    retries: int
    models: Models
    allowed: frozenset[str] | None


@dataclass
class Progress:
    """Only the scheduler's thread writes `reached`, and others only move the goal, so no work can be forgotten."""

    # The remote models that were set at the last query or order. None before the first: a look starts no model.
    allowed: frozenset[str] | None = None
    orders: int = 0  # how many times a user has asked for this repository to be indexed now
    retries: int = 0
    retry_at: float = math.inf
    reached: Goal | None = None  # the goal last reached, or given up on
    error: str | None = None
    failures: dict[str, FreshdexError] = field(default_factory=dict)  # by stage, on the way to the present goal

    def finish(self, goal: Goal) -> None:
        failures, self.failures = self.failures.values(), {}
        pauses = [MODEL_RETRY_SECONDS if error.code != "storage" else STORE_RETRY_SECONDS for error in failures]
        self.retry_at = time.monotonic() + max(pauses, default=math.inf)
        self.error, self.reached = " ".join(map(str, failures)) or None, goal


class EmbeddingScheduler:
    """What is pending is always read from the store, so this only decides whose turn it is."""

    def __init__(self, settings: Settings) -> None:
        self.models = open_models(settings)
        # While this is false, nothing is embedded: the new settings may forbid it. Whoever applies them calls `wake`.
        self.settings_are_current: Callable[[], bool] = lambda: True
        self._progress: WeakKeyDictionary[Embeddable, Progress] = WeakKeyDictionary()
        self._progress_lock = threading.Lock()
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._dedicated = False
        self._foreground_callers = 0

    @property
    def running(self) -> bool:
        return self._thread is not None or self._foreground_callers > 0

    @property
    def any_error(self) -> bool:
        with self._progress_lock:
            return any(progress.error for progress in self._progress.values())

    def start(self, repositories: Callable[[], Sequence[Embeddable]], *, dedicated: bool = False) -> None:
        """A `dedicated` one always uses every core, and leaves the models that only queries need to others."""
        self._dedicated = dedicated
        self._thread = threading.Thread(target=self._work, args=(repositories,), name="freshdex-embed", daemon=True)
        self._thread.start()

    @contextmanager
    def in_foreground(self) -> Iterator[None]:
        """For a caller that calls `step` itself."""
        self._foreground_callers += 1
        try:
            yield
        finally:
            self._foreground_callers -= 1

    def configure(self, settings: Settings) -> None:
        """A query may still be using a replaced model, so that one is left for the garbage collector to close."""
        self.models = open_models(settings, self.models)
        self.wake()

    def wake(self) -> None:
        self._wake.set()

    def allow(self, repository: Embeddable, *, remote: bool) -> None:
        """Lets local models work on this repository; with `remote`, also the remote ones that are set now."""
        progress = self._progress_of(repository)
        allowed = self.models.remote_names if remote else progress.allowed or frozenset()
        if allowed != progress.allowed:
            progress.allowed = allowed
            self.wake()

    def order(self, repository: Embeddable) -> None:
        """Asks for this repository's vectors now, on every core, even if that failed before."""
        self.allow(repository, remote=True)
        self._progress_of(repository).orders += 1
        self.wake()

    def has_work(self, repository: Embeddable) -> bool:
        goal = self._goal(repository)
        has_model = _embedder(repository, goal) or _summarizer(repository, goal) or goal.models.reranker
        return goal.allowed is not None and bool(has_model) and self._progress_of(repository).reached != goal

    def is_embedding(self, repository: Embeddable) -> bool:
        return self.running and repository.text_version is not None and self.has_work(repository)

    def error(self, repository: Embeddable) -> str | None:
        return None if self.has_work(repository) else self._progress_of(repository).error

    def step(self, repository: Embeddable) -> None:
        """Does a few seconds of the work. One model's failure does not hold up the others."""
        progress, goal = self._progress_of(repository), self._goal(repository)
        stages = {"vectors": self._embed, "reranker": self._fetch_reranker, "summaries": self._summarize}

        # A stage begins when those before it have finished or failed.
        more = False
        for name, stage in stages.items():
            if more or name in progress.failures:
                continue
            try:
                more = stage(repository, goal)
            except Damaged:
                repository.recover()
                return
            except FreshdexError as error:
                log.warning("%s: %s", repository, error)
                progress.failures[name] = error

        repository.report_models(
            " ".join(str(error) for error in progress.failures.values() if error.code == "provider")
        )
        if not more:
            progress.finish(goal)

    def stop(self) -> None:
        self._stop.set()
        self.wake()

    def close(self) -> None:
        if self._thread:
            self._thread.join(1.5)
        if not (self._thread and self._thread.is_alive()):
            models = self.models
            opened = {models.embedder, models.local_embedder, models.reranker, models.summarizer, models.hint_writer}
            for model in filter(None, opened):
                model.close()

    def _progress_of(self, repository: Embeddable) -> Progress:
        with self._progress_lock:
            return self._progress.setdefault(repository, Progress())

    def _goal(self, repository: Embeddable) -> Goal:
        progress = self._progress_of(repository)
        return Goal(repository.text_version, progress.orders, progress.retries, self.models, progress.allowed)

    def _stop_condition(self, repository: Embeddable, goal: Goal) -> Callable[[], bool]:
        refusing = repository.gate.local_only_folders
        return lambda: (
            self._stop.is_set()
            or repository.stop.is_set()
            or self.models is not goal.models
            or repository.gate.local_only_folders != refusing
            or not self.settings_are_current()
        )

    # The stages. Each returns whether it may have more to do.

    def _embed(self, repository: Embeddable, goal: Goal) -> bool:
        gate = repository.gate
        if not (embedder := _embedder(repository, goal)):
            return False
        reached = self._progress_of(repository).reached
        ordered = goal.orders > (reached.orders if reached else 0)
        if ordered:
            embedder.load(download=True)  # queries need it, even when no vector is pending
        threads = embedder.concurrency if ordered or self._dedicated or embedder.remote else 1
        return backfill.embed_some(repository.store, gate, embedder, threads, self._stop_condition(repository, goal))

    def _fetch_reranker(self, repository: Embeddable, goal: Goal) -> bool:
        if goal.models.reranker and not self._dedicated:
            goal.models.reranker.load(download=True)
        return False

    def _summarize(self, repository: Embeddable, goal: Goal) -> bool:
        if not (summarizer := _summarizer(repository, goal)):
            return False
        with repository.summary_lock() as acquired:
            if not acquired:
                return True
            paths, more = backfill.summarize_some(
                repository.store,
                repository.gate,
                summarizer,
                repository.may_summarize,
                self._stop_condition(repository, goal),
            )
        repository.summaries_written(paths, more)
        return more

    def _work(self, repositories: Callable[[], Sequence[Embeddable]]) -> None:
        while self._wake.wait() and not self._stop.wait(DELAY_SECONDS):
            self._wake.clear()
            for progress in map(self._progress_of, repositories()):
                if time.monotonic() > progress.retry_at:
                    progress.retries, progress.retry_at = progress.retries + 1, math.inf
            while not self._stop.is_set() and (due := list(filter(self._is_due, repositories()))):
                for repository in due:
                    self._step_or_log(repository)

    def _is_due(self, repository: Embeddable) -> bool:
        can_work = bool(repository.text_version) and not repository.stop.is_set()
        return can_work and self.has_work(repository) and self.settings_are_current()

    def _step_or_log(self, repository: Embeddable) -> None:
        try:
            self.step(repository)
        except Exception as error:  # every other repository depends on this thread
            log.warning("Embedding %s failed: %s", repository, error, exc_info=not isinstance(error, FreshdexError))
            progress = self._progress_of(repository)
            code = error.code if isinstance(error, FreshdexError) else "service"
            progress.failures["unexpected"] = FreshdexError(code, f"Embedding failed: {error}")
            progress.finish(self._goal(repository))


def _embedder(repository: Embeddable, goal: Goal) -> Embedder | None:
    embedder = goal.models.embedder_for(repository.gate)
    return embedder if embedder and (not embedder.remote or embedder.name in (goal.allowed or ())) else None


def _summarizer(repository: Embeddable, goal: Goal) -> Summarizer | None:
    summarizer = goal.models.summarizer
    allowed = summarizer and summarizer.name in (goal.allowed or ()) and not repository.gate.refuses_all
    return summarizer if allowed else None
