"""One repository's vectors in memory, as int8, scanned exactly. They follow the records and the cache."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numkong
import numpy as np
from numpy.typing import NDArray

from freshdex.core.places import KINDS
from freshdex.store import Floats, VectorSpace, Version, check_dimensions
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.records import Records

_STEP = 5000  # rows read at a time, which bounds what is held beside the matrix
_SAMPLE = 512  # half to all of this many vectors give the mean similarity, within about 0.005
_NEVER = np.iinfo(np.int64).max

Rows = slice | NDArray[np.intp]


def quantize(vector: Floats) -> bytes:
    return bytes(np.rint(vector * (127 / max(float(np.abs(vector).max()), 1e-12))).astype(np.int8))


class Matrix:
    """Rows are appended in id order and never move, so a reader of an older snapshot still finds its own."""

    def __init__(self, space: VectorSpace, records: Records, cache: Cache) -> None:
        self._space, self._cache = space, cache
        capacity = 2 * records.totals().chunks + 4096  # untouched pages cost no memory
        self._first = records.version.generation
        self._version = Version(self._first, 0)
        self._cached = cache.newest()
        self._size = self._waiting = 0
        self._chunks, self._files, self._keys, self._removed = np.zeros((4, capacity), np.int64)
        self._order = np.zeros(capacity, np.int8)
        self._scale = np.zeros(capacity, np.float32)  # 1 / length; NaN with no vector
        self._settled = np.zeros(capacity, np.bool_)  # has a vector, was refused, or is withheld
        self._withheld = np.zeros(capacity, np.bool_)
        self._vectors = np.zeros((capacity, 0), np.int8)
        self._live: tuple[Version, NDArray[np.bool_]] | None = None
        self._sampled: tuple[NDArray[np.bool_], int, NDArray[np.intp]] | None = None

    def follow(self, records: Records) -> bool:
        """Catches up. False if it cannot, or is full of removed rows, and a new one must be loaded."""
        version = records.version
        if version.generation < self._first or version.last_chunk - self._version.last_chunk > self._room():
            return False
        if version > self._version:
            if (removed := records.removed_since(self._version.generation)) is None:
                return False
            for generation, file in removed:
                self._removed[slice(*np.searchsorted(self._files[: self._size], [file, file + 1]))] = generation
            for rows in records.keys_after(self._version.last_chunk, self._space, _STEP):
                self._append(rows)
            self._version = version
        newest = self._cache.newest() if self._waiting else self._cached
        while self._cached < newest:
            last = min(self._cached + _STEP, newest)
            self._fill(self._cache.between(self._space.model, self._cached, last))
            self._cached = last
        return True

    def coverage(self, version: Version) -> float:
        if not self._waiting:
            return 1.0
        live = self._alive(version)
        return float(np.count_nonzero(live & self._settled[: len(live)]) / count) if (count := live.sum()) else 1.0

    def refused(self, version: Version) -> int:
        live = self._alive(version)
        size = len(live)
        return int(
            np.count_nonzero(live & self._settled[:size] & ~self._withheld[:size] & np.isnan(self._scale[:size]))
        )

    def missing(self, version: Version) -> Iterator[list[int]]:
        """The chunks with no vector, a few at a time, source first."""
        live = self._alive(version)
        rows = np.flatnonzero(live & ~self._settled[: len(live)])
        chunks = self._chunks[rows[np.argsort(self._order[rows], kind="stable")]]
        return (chunks[at : at + 256].tolist() for at in range(0, len(chunks), 256))

    def vector(self, chunk: int) -> Floats | None:
        row = np.searchsorted(self._chunks[: self._size], chunk)
        return None if np.isnan(self._scale[row]) else self._vectors[row].astype(np.float32) * self._scale[row]

    def scan(self, version: Version, vector: Floats) -> Scan:
        live = self._alive(version)
        size, vectors = len(live), self._vectors
        if vectors.shape[1]:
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
        held = self._sampled
        if held is None or held[0] is not live or held[1] != self._waiting:
            waiting, rows = self._waiting, np.flatnonzero(live & ~np.isnan(self._scale[: len(live)]))
            step = 1 << (len(rows) // _SAMPLE).bit_length()
            held = self._sampled = live, waiting, rows[self._keys[rows] & (step - 1) == 0]
        return held[2]

    def _room(self) -> float:
        return len(self._chunks) - self._size if self._version.last_chunk else np.inf

    def _alive(self, version: Version) -> NDArray[np.bool_]:
        if (live := self._live) is None or live[0] != version:
            size = np.searchsorted(self._chunks[: self._size], version.last_chunk, "right")
            live = self._live = version, self._removed[:size] > version.generation
        return live[1]

    def _append(self, rows: list[tuple[int, int, str, bytes, bytes]]) -> None:
        chunks, files, kinds, keys, paths = zip(*rows, strict=True)
        found = self._cache.vectors(self._space.model, keys)
        new = slice(self._size, self._size + len(rows))
        self._chunks[new], self._files[new], self._keys[new] = chunks, files, _short(keys)
        self._order[new] = [KINDS.index(kind) for kind in kinds]
        self._removed[new], self._scale[new] = _NEVER, np.nan
        self._waiting += len(rows)
        self._place([(row, found[key]) for row, key in enumerate(keys, self._size) if key in found])
        if folders := tuple(os.fsencode(f"{folder}/") for folder in self._space.withheld):
            self._withheld[new] = ~self._settled[new] & np.array([path.startswith(folders) for path in paths])
            self._settled[new] |= self._withheld[new]
            self._waiting -= int(self._withheld[new].sum())
        self._size += len(rows)

    def _fill(self, found: dict[bytes, bytes]) -> None:
        by_key = dict(zip(_short(list(found)).tolist(), found.values(), strict=True))
        rows = np.flatnonzero(~self._settled[: self._size])
        rows = rows[np.isin(self._keys[rows], list(by_key))]
        self._place([(row, by_key[key]) for row, key in zip(rows.tolist(), self._keys[rows].tolist(), strict=True)])

    def _place(self, vectors: list[tuple[int, bytes]]) -> None:
        if rows := [row for row, vector in vectors if vector]:
            block = np.frombuffer(b"".join([vector for _, vector in vectors]), np.int8).reshape(len(rows), -1)
            if not self._vectors.shape[1]:
                self._vectors = np.zeros((len(self._chunks), block.shape[1]), np.int8)
            self._vectors[rows] = block
            self._scale[rows] = 1 / np.maximum(np.linalg.norm(block.astype(np.float32), axis=1), 1)
        self._settled[[row for row, _ in vectors]] = True
        self._waiting -= len(vectors)


def _short(keys: Sequence[bytes]) -> NDArray[np.int64]:
    # Half a key is plenty within one repository.
    return np.frombuffer(b"".join(keys), np.int64)[::2]


@dataclass(frozen=True)
class Scan:
    """Only `top` reads every vector."""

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
        some = values[:: max(len(values) // (50 * limit), 1)]
        some = np.sort(some[~np.isnan(some)])
        rows = np.flatnonzero(values >= (some[-limit] if len(some) >= limit else -np.inf))
        return self.chunks[rows[np.argsort(-values[rows], kind="stable")[:limit]]].tolist()  # type: ignore[no-any-return]

    def of(self, chunks: Sequence[int]) -> Floats:
        return self.cosines(np.searchsorted(self.chunks, chunks))
