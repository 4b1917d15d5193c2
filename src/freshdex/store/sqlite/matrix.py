"""One repository's vectors in memory, as int8, scanned exactly. They follow the records and the cache."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numkong
import numpy as np
from numpy.typing import NDArray

from freshdex.languages.roles import ROLES
from freshdex.store import Floats, VectorSpace, Version, check_dimensions
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.records import Records

_PAGE_ROWS = 5000  # rows read at a time, which bounds the memory used beside the matrix
_SAMPLE_SIZE = 512  # half to all of this many vectors give the mean similarity, within about 0.005
_NEVER = np.iinfo(np.int64).max

Rows = slice | NDArray[np.intp]


def quantize(vector: Floats) -> bytes:
    return bytes(np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-12))).astype(np.int8))


@dataclass(frozen=True)
class Scan:
    """One query's similarities, computed on demand. Only `top` reads every vector."""

    chunks: NDArray[np.int64]
    files: NDArray[np.int64]
    sample: NDArray[np.intp]
    cosines: Callable[[Rows], Floats]

    @property
    def mean(self) -> float:
        return float(self.cosines(self.sample).mean(dtype=np.float64)) if len(self.sample) else 0.0

    def top(self, limit: int, files: Sequence[int] | None) -> list[int]:
        values = self.cosines(slice(None))
        if files is not None:
            values[~np.isin(self.files, files)] = np.nan

        # The best are at least as near as the best of a sample, which leaves few to sort.
        sample = values[:: max(len(values) // (50 * limit), 1)]
        sample = np.sort(sample[~np.isnan(sample)])
        rows = np.flatnonzero(values >= (sample[-limit] if len(sample) >= limit else -np.inf))
        return self.chunks[rows[np.argsort(-values[rows], kind="stable")[:limit]]].tolist()  # type: ignore[no-any-return]

    def of(self, chunks: Sequence[int]) -> Floats:
        return self.cosines(np.searchsorted(self.chunks, chunks))


class Matrix:
    """Rows are appended in id order and never move, so a reader of an older snapshot still finds its rows."""

    def __init__(self, space: VectorSpace, records: Records, cache: Cache) -> None:
        self._space, self._cache = space, cache
        capacity = 2 * records.totals().chunks + 4096  # untouched pages cost no memory
        self._first_generation = records.version.generation
        self._version = Version(self._first_generation, 0)
        self._last_vector_id = cache.last_id()
        self._size = self._pending_count = 0

        # One row for each chunk. `_removed_in` is the generation that removed its file.
        self._chunks, self._files, self._keys, self._removed_in = np.zeros((4, capacity), np.int64)
        self._priority = np.zeros(capacity, np.int8)
        self._scale = np.zeros(capacity, np.float32)  # 1 / length; NaN with no vector
        self._settled = np.zeros(capacity, np.bool_)  # has a vector, was refused, or is withheld
        self._refused = np.zeros(capacity, np.bool_)
        self._vectors = np.zeros((capacity, 0), np.int8)

        self._live_cache: tuple[Version, NDArray[np.bool_]] | None = None
        self._sample_cache: tuple[NDArray[np.bool_], int, NDArray[np.intp]] | None = None

    def follow(self, records: Records) -> bool:
        """Catches up. False if it cannot, or is full of removed rows, and a new one must be loaded."""
        version = records.version
        free_rows = len(self._chunks) - self._size if self._version.last_chunk else np.inf
        if version.generation < self._first_generation or version.last_chunk - self._version.last_chunk > free_rows:
            return False

        if version > self._version:
            if (removed := records.removed_since(self._version.generation)) is None:
                return False
            for generation, file in removed:
                self._removed_in[slice(*np.searchsorted(self._files[: self._size], [file, file + 1]))] = generation
            for rows in records.keys_after(self._version.last_chunk, self._space, _PAGE_ROWS):
                self._append(rows)
            self._version = version

        newest_id = self._cache.last_id() if self._pending_count else self._last_vector_id
        while self._last_vector_id < newest_id:
            last = min(self._last_vector_id + _PAGE_ROWS, newest_id)
            self._fill_pending(self._cache.vectors_between(self._space.model, self._last_vector_id, last))
            self._last_vector_id = last
        return True

    def coverage(self, version: Version) -> float:
        if not self._pending_count:
            return 1.0
        live = self._live_rows(version)
        return float(self._settled[: len(live)][live].mean()) if live.any() else 1.0

    def refused(self, version: Version) -> int:
        live = self._live_rows(version)
        return int(np.count_nonzero(live & self._refused[: len(live)]))

    def missing(self, version: Version) -> Iterator[list[int]]:
        """The chunks with no vector, a few at a time, source first."""
        live = self._live_rows(version)
        rows = np.flatnonzero(live & ~self._settled[: len(live)])
        chunks = self._chunks[rows[np.argsort(self._priority[rows], kind="stable")]]
        return (chunks[start : start + 256].tolist() for start in range(0, len(chunks), 256))

    def vector(self, chunk: int) -> Floats | None:
        row = np.searchsorted(self._chunks[: self._size], chunk)
        return None if np.isnan(self._scale[row]) else self._vectors[row].astype(np.float32) * self._scale[row]

    def scan(self, version: Version, vector: Floats) -> Scan:
        live = self._live_rows(version)
        size, vectors = len(live), self._vectors
        check_dimensions(self._space.model, vectors.shape[1], len(vector))
        query = np.frombuffer(quantize(vector), np.int8)
        length = max(float(np.linalg.norm(query.astype(np.float32))), 1.0)

        def cosines(rows: Rows) -> Floats:
            values = np.where(live[rows], self._scale[:size][rows], np.float32("nan"))
            if len(values) and vectors.shape[1]:
                dots = numkong.cdist(vectors[:size][rows], query[None], "dot", out_dtype="float32")
                values *= np.asarray(dots).reshape(-1)
                values /= length
            else:
                values[:] = np.nan
            return values

        return Scan(self._chunks[:size], self._files[:size], self._sample(live), cosines)

    def _sample(self, live: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Some rows that have vectors, chosen by their keys, so that the order of edits makes no difference."""
        cached = self._sample_cache
        if cached is None or cached[0] is not live or cached[1] != self._pending_count:
            pending_count, rows = self._pending_count, np.flatnonzero(live & ~np.isnan(self._scale[: len(live)]))
            step = 1 << (len(rows) // _SAMPLE_SIZE).bit_length()
            cached = self._sample_cache = live, pending_count, rows[self._keys[rows] & (step - 1) == 0]
        return cached[2]

    def _live_rows(self, version: Version) -> NDArray[np.bool_]:
        """Which rows belong to that version."""
        if (live := self._live_cache) is None or live[0] != version:
            size = np.searchsorted(self._chunks[: self._size], version.last_chunk, "right")
            live = self._live_cache = version, self._removed_in[:size] > version.generation
        return live[1]

    def _append(self, rows: list[tuple[int, int, str, bytes, bytes]]) -> None:
        chunks, files, roles, keys, paths = zip(*rows, strict=True)
        vectors = self._cache.vectors(self._space.model, keys)
        new_rows = slice(self._size, self._size + len(rows))
        self._chunks[new_rows], self._files[new_rows], self._keys[new_rows] = chunks, files, _short_keys(keys)
        self._priority[new_rows] = [ROLES.index(role) for role in roles]
        self._removed_in[new_rows], self._scale[new_rows] = _NEVER, np.nan
        self._pending_count += len(rows)
        self._set_vectors([(row, vectors[key]) for row, key in enumerate(keys, self._size) if key in vectors])

        if folders := tuple(os.fsencode(f"{folder}/") for folder in self._space.withheld):
            withheld = ~self._settled[new_rows] & np.array([path.startswith(folders) for path in paths])
            self._settled[new_rows] |= withheld
            self._pending_count -= int(withheld.sum())
        self._size += len(rows)

    def _fill_pending(self, vectors: dict[bytes, bytes]) -> None:
        by_key = dict(zip(_short_keys(list(vectors)).tolist(), vectors.values(), strict=True))
        rows = np.flatnonzero(~self._settled[: self._size])
        rows = rows[np.isin(self._keys[rows], list(by_key))]
        self._set_vectors(
            [(row, by_key[key]) for row, key in zip(rows.tolist(), self._keys[rows].tolist(), strict=True)]
        )

    def _set_vectors(self, vectors: list[tuple[int, bytes]]) -> None:
        """Gives each row its vector. An empty one was refused by the model."""
        if rows := [row for row, vector in vectors if vector]:
            block = np.frombuffer(b"".join([vector for _, vector in vectors]), np.int8).reshape(len(rows), -1)
            if not self._vectors.shape[1]:
                self._vectors = np.zeros((len(self._chunks), block.shape[1]), np.int8)
            self._vectors[rows] = block
            self._scale[rows] = 1 / np.maximum(np.linalg.norm(block.astype(np.float32), axis=1), 1)

        self._refused[[row for row, vector in vectors if not vector]] = True
        self._settled[[row for row, _ in vectors]] = True
        self._pending_count -= len(vectors)


def _short_keys(keys: Sequence[bytes]) -> NDArray[np.int64]:
    # Half a key is plenty within one repository.
    return np.frombuffer(b"".join(keys), np.int64)[::2]
