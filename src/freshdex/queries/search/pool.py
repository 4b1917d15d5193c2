"""The candidates of one query as arrays: how often each holds each term that the query cares about."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from freshdex.core.terms import path_terms, terms
from freshdex.queries.search.candidates import Candidate
from freshdex.queries.search.intent import Intent, Weights

Column = NDArray[np.float64]

_LENGTH_NORM = 0.5  # BM25's b
_USUAL_LENGTH = 900  # characters of terms in a chunk


class Counts:
    """How often each of some texts holds each of the query's terms."""

    def __init__(self, intent: Intent, texts: Sequence[str]) -> None:
        wanted = chain(
            intent.weights, intent.joined, intent.title, intent.identifiers, *intent.near.values(), *intent.hints
        )
        # Column 0 is for all other terms.
        self._columns = {term: column for column, term in enumerate(dict.fromkeys(wanted), 1)}
        width = len(self._columns) + 1
        forms = {form: self._columns[term] for term in intent.weights for form in intent.forms.get(term, ())}

        split = [text.split() for text in texts]
        self._owners = np.repeat(np.arange(len(texts)), [*map(len, split)])
        columns = map((forms | self._columns).get, chain.from_iterable(split), repeat(0))
        self._sequence = np.fromiter(columns, np.intp, len(self._owners))
        cells = np.bincount(self._owners * width + self._sequence, minlength=len(texts) * width)
        self._counts = cells.reshape(len(texts), width)
        self._lengths = 1 - _LENGTH_NORM + _LENGTH_NORM * np.array([*map(len, texts)]) / _USUAL_LENGTH

    def of(self, some_terms: Iterable[str]) -> NDArray[np.intp]:
        """A row for each text, and a column for each term."""
        return self._counts[:, [self._columns[term] for term in some_terms]]

    def weighted(self, weights: Weights, saturation: float) -> Column:
        """The same as BM25 scores, where `saturation` is its k1. At 0, a term is only there or not."""
        counts = self.of(weights)
        damped = counts + saturation * self._lengths[:, None] if saturation else np.maximum(counts, 1)
        return np.asarray(counts / damped * np.array([*weights.values()]))

    def total(self, weights: Weights, saturation: float = 0) -> Column:
        return np.asarray(self.weighted(weights, saturation).sum(axis=1))

    def total_of_best(self, groups: Iterable[Weights], saturation: float = 0) -> Column:
        """Of each group of terms, only the one that scores best counts."""
        best = (self.weighted(group, saturation).max(axis=1, initial=0) for group in groups)
        return sum(best, np.zeros(len(self._counts)))

    def total_of_pairs(self, pairs: Weights) -> Column:
        """The weight of the pairs of terms that stand side by side in each text."""
        adjacent = np.flatnonzero((self._sequence[:-1] > 0) & (self._sequence[1:] > 0))
        firsts, seconds = self._sequence[adjacent], self._sequence[adjacent + 1]
        total = np.zeros(len(self._counts))
        for pair, weight in pairs.items():
            first, second = map(self._columns.__getitem__, pair.split())
            total[self._owners[adjacent[(firsts == first) & (seconds == second)]]] += weight
        return total


class Pool:
    def __init__(self, intent: Intent, candidates: Sequence[Candidate]) -> None:
        self.intent, self.candidates = intent, candidates
        self.roles = np.array([candidate.role for candidate in candidates])

        files = {(id(candidate.source), candidate.record.id): candidate.record for candidate in candidates}
        numbers = {key: number for number, key in enumerate(files)}
        self.records = list(files.values())
        self.file = np.array([numbers[id(candidate.source), candidate.record.id] for candidate in candidates])

        chunks = [candidate.chunk for candidate in candidates]
        paths = [path_terms(record.path) for record in self.records]
        self.text = Counts(
            intent, [f"{chunk.terms} {paths[file]}" for chunk, file in zip(chunks, self.file, strict=True)]
        )
        self.names = Counts(intent, [terms(f"{chunk.symbol} {chunk.types} {chunk.names}") for chunk in chunks])
        self.paths = Counts(intent, paths)

    def per_file(self, values: Sequence[float] | Column) -> Column:
        """From a value for each file, one for each candidate."""
        return np.asarray(values, np.float64).take(self.file)


def best_in_file(values: Column, file: NDArray[np.intp]) -> Column:
    """For each candidate, the highest value among its file's. A file's candidates stand together."""
    starts = np.flatnonzero(np.diff(file, prepend=-1))
    return np.asarray(np.maximum.reduceat(values, starts)[file])
