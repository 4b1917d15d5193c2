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

    def total(self, weights: Weights, saturation: float = 0) -> Column:
        """Each text's BM25 score, where `saturation` is its k1. At 0, a term is only there or not."""
        return np.asarray(self._scores([*weights], [*weights.values()], saturation).sum(axis=1))

    def total_of_best(self, groups: Iterable[Weights], saturation: float = 0) -> Column:
        """Of each group of terms, only the one that scores best counts."""
        groups = [group for group in groups if group]
        if not groups:
            return np.zeros(len(self._counts))
        scores = self._scores([*chain(*groups)], [*chain(*(group.values() for group in groups))], saturation)
        starts = np.cumsum([0, *map(len, groups[:-1])])
        return np.asarray(np.maximum.reduceat(scores, starts, axis=1).sum(axis=1))

    def total_of_pairs(self, pairs: Weights) -> Column:
        """The weight of the pairs of terms that stand side by side in each text."""
        adjacent = np.flatnonzero((self._sequence[:-1] > 0) & (self._sequence[1:] > 0))
        firsts, seconds = self._sequence[adjacent], self._sequence[adjacent + 1]
        total = np.zeros(len(self._counts))
        for pair, weight in pairs.items():
            first, second = map(self._columns.__getitem__, pair.split())
            total[self._owners[adjacent[(firsts == first) & (seconds == second)]]] += weight
        return total

    def _scores(self, some_terms: list[str], weights: list[float], saturation: float) -> Column:
        """A row for each text, and a column for each term."""
        counts = self._counts[:, [self._columns[term] for term in some_terms]]
        shares = counts / (counts + saturation * self._lengths[:, None]) if saturation else counts > 0
        return np.asarray(shares * np.array(weights))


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
