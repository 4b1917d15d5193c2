"""The local store: keeps records, keywords and vectors in step, between threads and between processes."""

from __future__ import annotations

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import blake2b
from itertools import islice
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.records import INDEX_FORMAT, FileRecord
from freshdex.store import Change, Damaged, Floats, ParseCount, PendingChunk, Similarities, Totals, VectorSpace
from freshdex.store.keywords import KeywordIndex, Keywords
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.database import Database
from freshdex.store.sqlite.matrix import Matrix, quantize
from freshdex.store.sqlite.records import SCHEMA, Records, cache_keys_in
from freshdex.store.sqlite.trigrams import Signatures

_FEW_FILES, _MANY_FILES = 500, 100_000  # a listing between these sizes is worth keeping in memory
_KEYWORD_WAIT = 5.0  # seconds for another process to finish the second half of its commit
_SIBLING_WAIT = 1.0  # seconds for a worktree that has just been indexed to release its lock


def folder_of(state: Path, root: Path, copy: int = 0) -> Path:
    name = blake2b(os.fsencode(root), digest_size=10).hexdigest()
    return state / "indexes" / (f"{name}-{copy}" if copy else name)


def stored_indexes(state: Path) -> list[tuple[Path, int]]:
    """The root of each index, and which copy it is."""
    indexes = []
    for root_file in sorted(state.glob("indexes/*/root")):
        copy = root_file.parent.name.partition("-")[2]
        indexes.append((Path(os.fsdecode(root_file.read_bytes())), int(copy) if copy.isdecimal() else 0))
    return indexes


class SqliteSnapshot(Records):
    keywords: Keywords

    def __init__(self, db: sqlite3.Connection, store: SqliteStore) -> None:
        super().__init__(db)
        self._store = store

    def files(self, under: Sequence[str] = ()) -> list[FileRecord]:
        # Only their stamps can change within a version, and no query uses those.
        key, cached = (self.version, tuple(under)), self._store.cached_listing
        if cached and cached[0] == key:
            return cached[1]

        files = super().files(under)
        if _FEW_FILES < len(files) < _MANY_FILES:
            self._store.cached_listing = key, files
        return files

    def files_that_may_hold(self, alternatives: Sequence[Sequence[bytes]]) -> set[int] | None:
        cached = self._store.cached_signatures
        removed = self.removed_since(cached[0]) if cached else None
        if cached is None or removed is None or len(removed) > _FEW_FILES:
            cached = self._store.cached_signatures = self.version.generation, self.signatures_after(0)

        newer = self.signatures_after(int(cached[1].files.max(initial=0)))
        if len(newer.files) > _FEW_FILES:
            self._store.cached_signatures = None
        return {file for part in (cached[1], newer) for texts in alternatives for file in part.may_hold(texts)}

    def coverage(self, space: VectorSpace) -> float:
        return self._store.matrix(space, self).coverage(self.version)

    def vector(self, space: VectorSpace, chunk: int) -> Floats | None:
        return self._store.matrix(space, self).vector(chunk)

    def similarities(self, space: VectorSpace, vector: Floats) -> Similarities:
        return self._store.matrix(space, self).scan(self.version, vector)


class SqliteStore:
    remote = False

    def __init__(self, state: Path, root: Path, copy: int = 0) -> None:
        self.copy = copy
        self._root, self._folder = root, folder_of(state, root, copy)
        self._database = Database(self._folder / "records.sqlite", SCHEMA, INDEX_FORMAT)
        self._keywords = KeywordIndex(self._folder / "keywords")
        self._cache = Cache(state)
        self._commit_lock = threading.RLock()  # held from the records' commit to the keywords'
        self._lock_inode: int | None = None  # of the write lock's file, when it was taken
        self._matrix_lock = threading.Lock()
        self._matrices: dict[VectorSpace, Matrix] = {}
        self.cached_listing: tuple[object, list[FileRecord]] | None = None
        self.cached_signatures: tuple[int, Signatures] | None = None  # with their generation

    @contextmanager
    def snapshot(self) -> Iterator[SqliteSnapshot]:
        """Records and keywords of one version. If the keywords cannot be made to match, their `version` shows it."""
        deadline = time.monotonic() + _KEYWORD_WAIT
        while True:
            with self._database.transaction() as db:
                with self._commit_lock:
                    snapshot = SqliteSnapshot(db, self)
                    snapshot.keywords = self._keywords.read(snapshot.version)
                empty = not snapshot.version.last_chunk
                if empty or snapshot.keywords.version == snapshot.version or time.monotonic() > deadline:
                    yield snapshot
                    return

            with self.writing(0.02):  # catches the keywords up, if their writer has died
                pass

    def totals(self) -> Totals:
        with self._reading() as records:
            return records.totals()

    def parse_counts(self) -> list[ParseCount]:
        with self._reading() as records:
            return records.parse_counts()

    def coverage(self, space: VectorSpace) -> float:
        with self._reading() as records:
            return records.coverage(space)

    def refused(self, space: VectorSpace) -> int:
        with self._reading() as records:
            return self.matrix(space, records).refused(records.version)

    def matrix(self, space: VectorSpace, records: Records) -> Matrix:
        with self._matrix_lock:
            matrix = self._matrices.pop(space, None)
            if not (matrix and matrix.follow(records)):
                self._matrices.clear()
                matrix = Matrix(space, records, self._cache)
                matrix.follow(records)
            self._matrices[space] = matrix
            return matrix

    @contextmanager
    def writing(self, wait: float) -> Iterator[bool]:
        with self._write_lock(wait) as acquired, ExitStack() as stack:
            if acquired:
                self._lock_inode = self._database.lock_inode("writer")
                stack.callback(self._keywords.release)
                stack.callback(self._save_keywords)
                self._update_keywords()
            yield acquired

    def may_keep_lock(self) -> bool:
        with suppress(FreshdexError), self._database.locked("next", 0) as nobody_waits:
            return nobody_waits and self._lock_is_intact()
        return False

    def _lock_is_intact(self) -> bool:
        return self._database.lock_inode("writer") == self._lock_inode

    @contextmanager
    def _write_lock(self, wait: float) -> Iterator[bool]:
        """Whoever waits for it holds the lock "next". So the writer knows to let go, and cannot jump the queue."""
        deadline = time.monotonic() + wait
        with ExitStack() as stack:
            with self._database.locked("next", wait) as is_next:
                remaining = max(deadline - time.monotonic(), 0)
                acquired = is_next and stack.enter_context(self._database.locked("writer", remaining))
            yield acquired

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]:
        with self._reading() as records:
            return records.records_at(paths)

    def paths(self, under: Sequence[str]) -> Iterator[tuple[int, str]]:
        with self._reading() as records:
            yield from records.paths(under)

    def commit(
        self, changes: Sequence[Change], removed: Sequence[str], stamps: Mapping[str, str], progress: float
    ) -> None:
        with self._commit_lock:
            with self._database.transaction(write=True) as db:
                records = Records(db)
                old = records.records_at([*removed, *(change.record.path for change in changes)])
                released_keys = set(records.cache_keys([record.id for record in old.values()]))
                # BM25 weighs a chunk's length against its own index's mean, so a build's end stays with the rest.
                is_save = progress == 1 == records.totals().progress
                records.write(changes, removed, stamps, progress)
                if not (root_file := self._folder / "root").exists():
                    root_file.write_bytes(os.fsencode(self._root))
            self._update_keywords(in_memory=is_save)

        # The 30 days for which an unused vector is kept begin now.
        new_chunks = (chunk for change in changes if change.parsed for chunk in change.parsed.chunks)
        new_keys = (key for chunk in new_chunks for key in (chunk.card_key, chunk.text_key))
        if released_keys and (unused := released_keys.difference(new_keys)):
            with suppress(FreshdexError):  # at worst, `clean` drops these vectors early
                self._cache.mark_used(unused)

        # An older index may hold text that today's rules skip, so it is kept only until it has been rebuilt.
        if progress == 1 and self._database.outdated_path.exists():
            with suppress(FreshdexError, OSError):  # `clean` does it later
                self._mark_keys_used(self._database.outdated_path)
                self._database.outdated_path.unlink()

    def pending(self, space: VectorSpace) -> Iterator[PendingChunk]:
        seen_keys = set()
        with self._reading() as records:
            for ids in self.matrix(space, records).missing(records.version):
                for chunk in records.pending_chunks(ids, space):
                    if chunk.key not in seen_keys:
                        seen_keys.add(chunk.key)
                        yield chunk

    @contextmanager
    def claim(self, space: VectorSpace, limit: int) -> Iterator[list[PendingChunk] | None]:
        """One of the user's processes embeds at a time, so that two never do the same work."""
        with self._cache.database.locked("embedding", 0.2) as acquired:
            yield list(islice(self.pending(space), limit)) if acquired else None

    def save_vectors(self, space: VectorSpace, vectors: Mapping[bytes, Floats | None]) -> None:
        self._cache.save(
            space.model, {key: b"" if vector is None else quantize(vector) for key, vector in vectors.items()}
        )

    def summaries(self, model: str, digests: Sequence[bytes]) -> dict[bytes, str]:
        return self._cache.summaries(model, digests)

    def save_summary(self, model: str, digest: bytes, summary: str) -> None:
        self._cache.save_summary(model, digest, summary)

    def recover(self) -> None:
        with self._write_lock(30) as acquired, self._commit_lock, self._matrix_lock:
            if acquired:
                self._matrices.clear()
                self._keywords.discard()
                self._database.recover()
                self._cache.database.recover()

    def close(self) -> None:
        self._database.close()
        self._cache.database.close()
        if self._commit_lock.acquire(blocking=False):  # or a writer that would not stop still uses them
            self._keywords.close()
            self._commit_lock.release()

    def adopt(self, other: SqliteStore) -> bool:
        """Starts a new index as a copy of another, under the write lock. A reconcile then parses only what differs."""
        if self.totals().indexed_at or self.totals().files or not other._database.path.exists():
            return False

        with (
            suppress(FreshdexError, OSError),
            other._write_lock(_SIBLING_WAIT) as acquired,
            self._commit_lock,
        ):
            if acquired and other.totals().indexed_at:
                with other._database.transaction() as source, closing(sqlite3.connect(self._database.path)) as copy:
                    with self._database.explained():
                        source.backup(copy)
                    copy.executescript("UPDATE state SET progress = 0, indexed_at = NULL")
                self._keywords.discard()
                shutil.copytree(other._folder / "keywords", self._folder / "keywords")
                return True
        return False

    def clean(self) -> bool:
        """Frees space, and marks the vectors and summaries that this index needs. False if it cannot tell which.

        Until a rebuild is complete, the records that were set aside are kept, as they tell what it will need.
        """
        set_aside = (self._database.outdated_path, self._database.damaged_path)
        with suppress(Damaged), self._database.explained():
            if self.totals().indexed_at:
                for path in set_aside:
                    path.unlink(missing_ok=True)
            self._database.shrink()

        return all(self._mark_keys_used(path) for path in (self._database.path, *set_aside) if path.exists())

    def delete(self) -> None:
        with self._write_lock(5) as acquired:
            if acquired:
                self.close()
                shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):
            self._folder.rmdir()  # on Windows, the lock's file stayed until it was released

    def _mark_keys_used(self, records_file: Path) -> bool:
        """False if the file cannot be read."""
        try:
            with suppress(Damaged):  # raised by the cache, which then has nothing left to keep
                for keys in cache_keys_in(records_file):
                    self._cache.mark_used(keys)
        except sqlite3.DatabaseError:
            return False
        return True

    @contextmanager
    def _reading(self) -> Iterator[SqliteSnapshot]:
        with self._database.transaction() as db:
            yield SqliteSnapshot(db, self)

    def _update_keywords(self, *, in_memory: bool = False) -> None:
        with self._commit_lock, self._reading() as records:
            if records.version.last_chunk:
                self._keywords.follow(records, in_memory=in_memory)

    def _save_keywords(self) -> None:
        """For other processes. Our own queries go on meanwhile, with what is in memory."""
        with suppress(FreshdexError):  # whoever next has the lock catches them up
            if self._keywords.is_unsaved and self._lock_is_intact():
                with self._reading() as records:
                    self._keywords.follow(records)
