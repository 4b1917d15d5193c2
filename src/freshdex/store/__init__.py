"""Where an index is kept: `sqlite` on this machine, `postgres` for a team. Nothing above this package writes SQL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from freshdex.core.errors import FreshdexError
from freshdex.core.facts import Facts
from freshdex.core.records import FileRecord, Parsed

if TYPE_CHECKING:
    from freshdex.store.keywords import Keywords

Floats = NDArray[np.float32]

REMEMBERED_GENERATIONS = 2000  # a derived index that is further behind than this is rebuilt
UNUSED_DAYS = 30  # before `clean` drops a vector or summary that no index needs


class Damaged(FreshdexError):
    """A store's files are broken, gone or in an older format. `RecordStore.recover` repairs that."""

    def __init__(self, what: str, problem: str = "damaged") -> None:
        super().__init__("storage", f"{what} is {problem}. Try again, and it will be rebuilt.")


def check_dimensions(model: str, stored: int, given: int) -> None:
    """`stored` is 0 until a model has given its first vector."""
    if stored and stored != given:
        raise FreshdexError(
            "provider",
            f"{model} now gives vectors of {given} dimensions, but those stored have {stored}. "
            "If the server's model changed, put its new name in embedding.model, or set embedding.dimensions.",
        )


class Version(NamedTuple):
    """A point in the records' history. Ids only grow, so this is all that a derived index needs to catch up."""

    generation: int
    last_chunk: int


class VectorSpace(NamedTuple):
    """One model's vectors."""

    model: str
    full_text: bool  # keyed by `text_key`, not `card_key`
    withheld: tuple[str, ...] = ()  # folders whose chunks must not go to this model, and so need no vector

    @property
    def key_column(self) -> str:
        return "text_key" if self.full_text else "card_key"


class Change(NamedTuple):
    """A file's new record, which replaces all that was stored for its path. A skipped file has nothing parsed."""

    record: FileRecord
    parsed: Parsed | None = None


class Totals(NamedTuple):
    files: int
    skipped: int
    chunks: int
    progress: float  # of the last reconcile, by whichever process ran it
    indexed_at: float | None  # when a reconcile last finished with a change; None before the first


class ParseCount(NamedTuple):
    """How many of the indexed files are alike in these three ways."""

    language: str
    role: str
    parse_status: str
    files: int


class StoredChunk(NamedTuple):
    id: int
    file: int
    start_line: int
    end_line: int
    start_byte: int
    end_byte: int
    symbol: str
    types: str
    names: str
    terms: str
    functions: str


class PendingChunk(NamedTuple):
    """A chunk with no vector. `text` is empty where the card is the input."""

    key: bytes
    path: str
    card: str
    symbol: str
    text: bytes


class Similarities(Protocol):
    """One vector's cosine similarity to a repository's chunks."""

    @property
    def mean(self) -> float: ...

    def top(self, limit: int, files: Sequence[int] | None) -> list[int]:
        """The nearest chunks among those of `files`, in any order."""

    def of(self, chunks: Sequence[int]) -> Floats:
        """NaN for a chunk with no vector."""


class Snapshot(Protocol):
    """One version of a repository's index. Every query reads one of these and nothing else."""

    version: Version
    keywords: Keywords

    def files(self, under: Sequence[str] = ()) -> list[FileRecord]:
        """The records at or below these paths, skipped ones too, in path order."""

    def skipped(self) -> list[FileRecord]:
        """In path order."""

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]: ...

    def has(self, path: str) -> bool:
        """Whether there is a record at or below this path."""

    def records(self, files: Sequence[int]) -> dict[int, FileRecord]: ...

    def texts(self, files: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        """Each file's text, in any order."""

    def files_that_may_hold(self, alternatives: Sequence[Sequence[bytes]]) -> set[int] | None:
        """Every file with all the texts of one alternative, in any letter case, and a few more. None if unknown."""

    def excerpt(self, chunk: StoredChunk) -> bytes: ...

    def facts(self, files: Sequence[int]) -> dict[int, Facts]: ...

    def chunks(self, ids: Sequence[int]) -> list[StoredChunk]: ...

    def chunks_of(self, file: int) -> list[StoredChunk]: ...

    def chunks_after(self, chunk: int) -> Iterator[tuple[StoredChunk, str, str]]:
        """The chunks with a higher id, in order, each with its file's path and role."""

    def removed_since(self, generation: int) -> list[tuple[int, int]] | None:
        """(generation, file) for each file removed after that generation; None if that is too long ago to tell."""

    def coverage(self, space: VectorSpace) -> float:
        """The share of chunks that are not waiting for a vector."""

    def vector(self, space: VectorSpace, chunk: int) -> Floats | None: ...

    def similarities(self, space: VectorSpace, vector: Floats) -> Similarities: ...


class RecordStore(Protocol):
    """One repository's files and chunks."""

    remote: bool  # whether what is committed leaves this machine

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...

    def totals(self) -> Totals: ...

    def parse_counts(self) -> list[ParseCount]: ...

    def records_at(self, paths: Sequence[str]) -> dict[str, FileRecord]:
        """The records of those of these paths that have one."""

    def paths(self, under: Sequence[str]) -> Iterator[tuple[int, str]]:
        """Streams (id, path) for the records at or below these paths."""

    def commit(
        self, changes: Sequence[Change], removed: Sequence[str], stamps: Mapping[str, str], progress: float
    ) -> None:
        """One transaction, under the write lock. `progress` is that of the reconcile, and 1 at its end."""

    def recover(self) -> None:
        """After `Damaged`: sets the broken files aside, so that a reconcile can build them again."""

    def close(self) -> None: ...


class LockableStore(Protocol):
    """The lock that lets one process at a time write a repository's records."""

    def writing(self, wait: float) -> AbstractContextManager[bool]:
        """Takes the write lock, and gives False if another process still has it after `wait` seconds."""

    def may_keep_lock(self) -> bool:
        """Whether to keep the write lock for the next change: it still holds, and nobody else is waiting."""


class VectorStore(Protocol):
    """The vectors and summaries that all repositories share, and which of them this one still needs."""

    def coverage(self, space: VectorSpace) -> float:
        """The share of chunks that are not waiting for a vector."""

    def pending(self, space: VectorSpace) -> Iterator[PendingChunk]:
        """Streams every distinct input that has no vector, in the order of their files' roles."""

    def claim(self, space: VectorSpace, limit: int) -> AbstractContextManager[list[PendingChunk] | None]:
        """The first of `pending`, which nobody else will embed meanwhile. None if others have claimed all of them."""

    def save_vectors(self, space: VectorSpace, vectors: Mapping[bytes, Floats | None]) -> None:
        """None records that the model refused an input, which is then never sent again."""

    def refused(self, space: VectorSpace) -> int:
        """How many chunks the model refused."""

    def summaries(self, model: str, digests: Sequence[bytes]) -> dict[bytes, str]: ...

    def save_summary(self, model: str, digest: bytes, summary: str) -> None: ...


class Store(RecordStore, LockableStore, VectorStore, Protocol):
    """All three parts, as the SQLite and PostgreSQL stores provide them."""
