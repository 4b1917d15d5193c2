"""How near chunks are to a query in meaning. The model works on a thread of its own while keywords are looked up."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from freshdex.core.errors import FreshdexError
from freshdex.core.terms import words_except
from freshdex.models import Embedder
from freshdex.queries.source import Source
from freshdex.store import Damaged, Floats, Similarities

QUERY_SECONDS = 2.5  # for a model to load, or a provider to answer

_plain_words = words_except(())


class Meaning:
    """A query's vector for each source, which is waited for only when it is first needed."""

    def __init__(self, vector: Callable[[Source], Floats | None] = lambda _: None) -> None:
        self.notes: list[str] = []
        self._vector = vector
        self._known: dict[int, Similarities | None] = {}

    def nearest(self, source: Source, limit: int) -> list[int]:
        similarities = self._similarities(source)
        return similarities.top(limit, source.file_ids) if similarities else []

    def of(self, source: Source, chunks: Sequence[int]) -> tuple[Floats, Floats]:
        """Their cosines, or NaN; and the same on a scale that every model shares, where 0 is the repository's mean."""
        if not (similarities := self._similarities(source)):
            unknown = np.full(len(chunks), np.nan, np.float32)
            return unknown, unknown
        mean = min(similarities.mean, 0.99) if source.snapshot.keywords.size > 10 else 0.0
        cosines = similarities.of(chunks)
        return cosines, np.maximum((cosines - mean) / (1 - mean), 0)

    def _similarities(self, source: Source) -> Similarities | None:
        if id(source) not in self._known:
            self._known[id(source)] = None
            try:
                if (vector := self._vector(source)) is not None and source.space:
                    self._known[id(source)] = source.snapshot.similarities(source.space, vector)
            except Damaged:
                raise
            except FreshdexError as error:
                self.notes.append(f"Ranked by keywords alone, as the model is not available. {error}")
        return self._known[id(source)]


def of_text(text: str, sources: Sequence[Source]) -> Meaning:
    """Starts to embed the text, once for each model."""
    futures: dict[Embedder, Future[Floats]] = {}

    def embed(embedder: Embedder, future: Future[Floats]) -> None:
        # A local model knows the code only by its plain words, so the query's identifiers are split too.
        plain = "" if embedder.remote else " ".join(_plain_words(text.encode(errors="replace")))
        try:
            future.set_result(embedder.embed_query(plain or text))
        except Exception as error:  # noqa: BLE001 - raised again by the future
            future.set_exception(error)

    for source in sources:
        if (embedder := source.embedder) and source.coverage and embedder not in futures:
            future = futures[embedder] = Future()
            threading.Thread(target=embed, args=(embedder, future), name="freshdex-query", daemon=True).start()

    def vector(source: Source) -> Floats | None:
        if not (source.embedder and source.coverage):
            return None
        try:
            return futures[source.embedder].result(QUERY_SECONDS)
        except TimeoutError:
            late = futures[source.embedder] = Future[Floats]()  # the other sources do not wait again
            late.set_exception(FreshdexError("provider", f"It gave no answer in {QUERY_SECONDS} s."))
            return late.result()

    return Meaning(vector)
