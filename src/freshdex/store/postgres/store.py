"""The PostgreSQL store. All that it keeps on this machine is a keyword index, which can be deleted at any time."""

from __future__ import annotations

import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from freshdex.core.errors import FreshdexError
from freshdex.core.records import INDEX_FORMAT, FileRecord
from freshdex.store import Change, Damaged, Floats, ParseCount, PendingChunk, Similarities, Totals, VectorSpace
from freshdex.store.keywords import KeywordIndex, Keywords
from freshdex.store.postgres import cache, nearest, records
from freshdex.store.postgres.database import Database, Lock, Session, pack, unpack
from freshdex.store.postgres.records import Records, State, state_of, states

_RECENT_KEYWORDS = 4  # kept for readers whose snapshots are a commit or two behind the newest
_PAGE_CHUNKS = 512  # read at a time


class VectorCounts(NamedTuple):
    """A repository's chunks with no vector, as counted at this generation and this `Model.saved`."""

    generation: int
    saved: int
    pending: int
    refused: int


def node_of(state: Path) -> str:
    """A random name for this state folder."""
    name_file = state / "node"
    with _disk_errors_explained(), FileLock(f"{name_file}.lock", mode=0o600):
        if not (name_file.exists() and name_file.stat().st_size):
            name_file.write_text(secrets.token_hex(8))
        return blake2b(name_file.read_bytes(), digest_size=8).hexdigest()


def for_folder(database: Database, state: Path, root: Path, copy: int = 0) -> PostgresStore:
    """The records of a folder on this machine. They are not registered, so no other node answers from them."""
    key = f"{node_of(state)}-{blake2b(os.fsencode(root), digest_size=10).hexdigest()}"
    key = f"{key}-{copy}" if copy else key
    return PostgresStore(database, key, state / "keywords" / key, root)


def delete_folders(database: Database, state: Path, unwanted: Callable[[Path], bool]) -> None:
    for folder, copy in _stored_folders(database, state):
        if unwanted(folder):
            for_folder(database, state, folder, copy).delete()


def clean(
    database: Database, state: Path, unused: Callable[[Path, int], AbstractContextManager[bool]]
) -> tuple[list[str], int]:
    """Drops this machine's folders that are gone, their spare copies, and vectors that have long been unused."""
    vanished_roots: set[str] = set()
    for root, copy in _stored_folders(database, state):
        if not root.is_dir():
            vanished_roots.add(str(root))
        with unused(root, copy) as is_unused:
            if str(root) in vanished_roots or (copy and is_unused):
                for_folder(database, state, root, copy).delete()
    return sorted(vanished_roots), cache.drop_unused(database)


def _stored_folders(database: Database, state: Path) -> list[tuple[Path, int]]:
    """Each of this machine's folders that has records, and which copy they are."""
    sql = "SELECT folder, split_part(key, '-', 3) FROM repositories WHERE starts_with(key, %s)"
    with database.reading() as session:
        rows = session.rows(sql, f"{node_of(state)}-")
    return [(Path(os.fsdecode(folder)), int(copy or 0)) for folder, copy in rows]


class PostgresSnapshot(Records):
    keywords: Keywords

    def __init__(self, session: Session, state: State, store: PostgresStore) -> None:
        super().__init__(session, state)
        self._store = store

    def files_that_may_hold(self, alternatives: Sequence[Sequence[bytes]]) -> set[int] | None:
        return None

    def coverage(self, space: VectorSpace) -> float:
        return 1 - self._store.vector_counts(self, space).pending / max(self.state.chunks, 1)

    def vector(self, space: VectorSpace, chunk: int) -> Floats | None:
        return nearest.vector_of(self, space, chunk)

    def similarities(self, space: VectorSpace, vector: Floats) -> Similarities:
        return nearest.Nearest(self, space, vector, lambda: self._store.mean_vector(self, space))


class PostgresStore:
    remote = True

    def __init__(self, database: Database, key: str, keywords: Path, folder: Path | None = None) -> None:
        """`keywords` is where the keyword index goes. With `folder`, the repository's row is made when it is needed."""
        self._database, self._key, self._keywords_folder, self._folder = database, key, keywords, folder
        self._writer = threading.local()  # so that a thread that lost the lock cannot write through its next holder's
        self._index = KeywordIndex(keywords)
        self._keywords_lock = threading.Lock()
        self._recent: deque[Keywords] = deque(maxlen=_RECENT_KEYWORDS)
        self._followed_at = 0.0
        self._vector_counts: dict[VectorSpace, VectorCounts] = {}
        self._mean_vectors: dict[VectorSpace, tuple[VectorCounts, Floats | None]] = {}

    @contextmanager
    def snapshot(self) -> Iterator[PostgresSnapshot]:
        """Snapshots that one thread holds at once share one read transaction."""
        with self._reading() as snapshot:
            # So that Nearest.top can search them all in one pass.
            snapshot.session.cache.setdefault("open_repositories", {})[snapshot.state.id] = snapshot.state.chunks
            snapshot.keywords = self._keywords_at(snapshot)
            yield snapshot

    def _keywords_at(self, snapshot: PostgresSnapshot) -> Keywords:
        """The keyword index at a snapshot's version. In a rare race it is at a later one, as its `version` shows."""

        def recent() -> Keywords | None:
            return next((keywords for keywords in tuple(self._recent) if keywords.version == snapshot.version), None)

        if keywords := recent():
            return keywords

        with self._keywords_lock:
            if keywords := recent():
                return keywords

            # If it was ahead before this snapshot began, the database has gone back, and `follow` rebuilds it.
            newest = self._recent[-1] if self._recent and self._followed_at > snapshot.session.began else None
            if newest and newest.version and newest.version > snapshot.version:
                return newest

            with _disk_errors_explained(), FileLock(f"{self._keywords_folder}.lock", mode=0o600):
                try:
                    self._index.follow(snapshot)
                finally:
                    self._index.release()
                self._recent.append(self._index.read(snapshot.version))
            self._followed_at = time.monotonic()
            return self._recent[-1]

    def vector_counts(self, snapshot: Records, space: VectorSpace) -> VectorCounts:
        """Counted again only if the records have changed, or vectors were pending and some have been saved."""
        generation, cached = snapshot.version.generation, self._vector_counts.get(space)
        if cached and cached.generation == generation and not cached.pending:
            return cached
        saved = cache.model_of(snapshot.session, space.model).saved
        if not cached or (cached.generation, cached.saved) != (generation, saved):
            cached = VectorCounts(
                generation, saved, *cache.count_vectorless(snapshot.session, snapshot.state.id, space)
            )
            self._vector_counts[space] = cached
        return cached

    def mean_vector(self, snapshot: Records, space: VectorSpace) -> Floats | None:
        counts, cached = self.vector_counts(snapshot, space), self._mean_vectors.get(space)
        if not cached or (cached[0].generation, cached[0].pending) != (counts.generation, counts.pending):
            cached = self._mean_vectors[space] = counts, nearest.mean_vector(snapshot, space)
        return cached[1]

    def totals(self) -> Totals:
        with self._reading() as snapshot:
            return snapshot.totals()

    def parse_counts(self) -> list[ParseCount]:
        with self._reading() as snapshot:
            return snapshot.parse_counts()

    def coverage(self, space: VectorSpace) -> float:
        with self._reading() as snapshot:
            return snapshot.coverage(space)

    def refused(self, space: VectorSpace) -> int:
        with self._reading() as snapshot:
            return self.vector_counts(snapshot, space).refused

    @contextmanager
    def writing(self, wait: float) -> Iterator[bool]:
        with self._database.locked(Lock.WRITER, self._id(), wait) as session:
            if session is None:
                yield False
                return
            self._writer.session = session
            try:
                with self._changing() as transaction:
                    if transaction.state.format < INDEX_FORMAT:
                        records.empty(session, transaction.state.id)
                yield True
            finally:
                del self._writer.session

    def may_keep_lock(self) -> bool:
        return False  # readers build the keyword index here, so a writer has no merges to wait for

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]:
        with self._reading() as snapshot:
            return snapshot.records_at(paths)

    def paths(self, under: Sequence[str]) -> Iterator[tuple[int, str]]:
        with self._reading() as snapshot:
            return iter(snapshot.paths(under))

    def commit(
        self, changes: Sequence[Change], removed: Sequence[str], stamps: Mapping[str, str], progress: float
    ) -> None:
        with self._changing() as transaction:
            transaction.write(changes, removed, stamps, progress)

    def update_state(self, **fields: Any) -> None:
        """Sets fields of the repository's `State`, under the write lock. `served` also records a fetch just now.

        Stamps describe one clone, so a new `clone` clears them, and files are then compared by their digests.
        """
        with self._changing() as transaction:
            state = transaction.state
            if fields.get("clone", state.clone) != state.clone:
                transaction.session.rows("UPDATE files SET stamp = '' WHERE repo = %s AND stamp <> ''", state.id)

            assignments = ", ".join(f"{name} = %s" for name in fields)
            if "served" in fields:
                assignments += ", fetched_at = now()"
            transaction.session.rows(f"UPDATE repositories SET {assignments} WHERE id = %s", *fields.values(), state.id)

    def pending(self, space: VectorSpace) -> Iterator[PendingChunk]:
        with self._reading() as snapshot:
            chunks = list(cache.missing(snapshot.session, snapshot.state, space).values())
        for start in range(0, len(chunks), _PAGE_CHUNKS):
            with self._reading() as snapshot:
                page = cache.pending_chunks(
                    snapshot.session, snapshot.state, space, chunks[start : start + _PAGE_CHUNKS]
                )
            yield from page

    def claim(self, space: VectorSpace, limit: int) -> AbstractContextManager[list[PendingChunk] | None]:
        return cache.claim(self._database, self._key, space, limit)

    def save_vectors(self, space: VectorSpace, vectors: Mapping[bytes, Floats | None]) -> None:
        cache.save(self._database, space.model, vectors)

    def summaries(self, model: str, digests: Sequence[bytes]) -> dict[bytes, str]:
        with self._database.reading() as session:
            sql = "SELECT key, summary FROM summaries WHERE key = ANY(%s::bytea[]) AND model = %s"
            return {key: unpack(summary) for key, summary in session.rows(sql, list(digests), pack(model))}

    def save_summary(self, model: str, digest: bytes, summary: str) -> None:
        with self._database.writing() as session:
            sql = "INSERT INTO summaries (key, model, summary) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
            session.rows(sql, digest, pack(model), pack(summary))

    def recover(self) -> None:
        self._discard_keywords()
        if self._folder:  # a registered repository's records are left to the workers
            with self.writing(30):
                pass

    def delete(self) -> None:
        with self._database.writing() as session:
            for (repo,) in session.rows("SELECT id FROM repositories WHERE key = %s FOR UPDATE", self._key):
                records.empty(session, repo)
                session.rows("DELETE FROM repositories WHERE id = %s", repo)
        self._discard_keywords()

    def close(self) -> None:
        """The connections belong to the `Database`."""

    def _discard_keywords(self) -> None:
        with self._keywords_lock, suppress(OSError), FileLock(f"{self._keywords_folder}.lock", mode=0o600):
            self._recent.clear()
            self._index.discard()

    def _id(self) -> int:
        with self._database.reading() as session:
            repo = state_of(session, self._key).id
        if repo or not self._folder:
            return repo

        with self._database.writing() as session:
            sql = "INSERT INTO repositories (key, format, folder) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
            session.rows(sql, self._key, INDEX_FORMAT, os.fsencode(self._folder))
            return state_of(session, self._key).id

    @contextmanager
    def _reading(self) -> Iterator[PostgresSnapshot]:
        with self._database.reading() as session:
            if (state := _refuse_newer(state_of(session, self._key))).format < INDEX_FORMAT:
                raise Damaged("The index", "in an older format")
            yield PostgresSnapshot(session, state, self)

    @contextmanager
    def _changing(self) -> Iterator[Records]:
        """A transaction on the connection that holds the write lock. If the lock is lost, so is the connection."""
        session: Session = self._writer.session
        with session.transaction():
            if not (rows := states(session, "key = %s FOR UPDATE", self._key)):
                raise FreshdexError("not_found", "The repository has been removed.")
            yield Records(session, _refuse_newer(rows[0]))


def _refuse_newer(state: State) -> State:
    if state.format > INDEX_FORMAT:
        raise FreshdexError("newer_format", "This index was written by a newer freshdex. Upgrade this one.")
    return state


@contextmanager
def _disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {error.filename}: {error.strerror}. Check the disk.") from error
