"""What is answered."""

from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

# What is answered. A field made by `_extra` is left out of the JSON while it has its default value.

T = TypeVar("T")


def _extra(default: T) -> T:
    return field(default=default, metadata={"extra": True})


def _to_dict(value: Any) -> dict[str, Any]:
    found = {}
    for each in fields(value):
        item = getattr(value, each.name)
        if not (each.metadata and item == each.default):
            found[each.name] = list(item) if isinstance(item, tuple) else item
    return found


def _from_dict(cls: type[T], data: dict[str, Any]) -> T:
    # Unknown keys are dropped, so an older client can read a newer service.
    known = cls.__annotations__
    return cls(**{key: tuple(item) if isinstance(item, list) else item for key, item in data.items() if key in known})


@dataclass(frozen=True, slots=True)
class Hit:
    """A place in a file. `path` is relative to `root`; lines count from 1 and include both ends."""

    repo: str
    root: str
    path: str
    start_line: int
    end_line: int
    symbol: str | None
    language: str
    score: float
    text: str
    kind: str | None = _extra(None)  # a symbol's kind; call, import or use; file
    signature: str | None = _extra(None)
    docstring: str | None = _extra(None)
    summary: str | None = _extra(None)  # a file's, written by a model
    depth: int | None = _extra(None)  # nesting in an outline
    column: int | None = _extra(None)  # where in `text` the match begins, in characters from 1
    count: int | None = _extra(None)  # a file's matching lines
    before: tuple[str, ...] = _extra(())
    after: tuple[str, ...] = _extra(())

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(self)


@dataclass(frozen=True)
class Results:
    """The answer to any query. `total` counts results before any cut for size."""

    results: tuple[Hit, ...]
    total: int
    truncated: bool = False
    took_ms: float = 0.0
    fresh: bool = True
    vector_coverage: float = 0.0
    weak: bool = False
    notes: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = _extra(())  # near names, when a name is not found
    commits: dict[str, str] | None = _extra(None)  # for a team index: the commit that each repository is at

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(self) | {"results": [hit.to_dict() for hit in self.results]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return _from_dict(cls, data | {"results": [_from_dict(Hit, hit) for hit in data["results"]]})


@dataclass(frozen=True)
class Status:
    """One repository's state: initializing, indexing or error; once its text is current, watching or ready."""

    repo: str
    root: str
    status: str
    total_files: int = 0
    skipped_files: int = 0
    indexed_chunks: int = 0
    indexing_progress: float = 0.0
    vector_coverage: float = 0.0
    last_indexed: str | None = None
    error: str | None = None
    model: str | None = None
    embedding: bool = False  # vectors or summaries are being made, or are about to be
    tokens_sent: int = 0
    notes: tuple[str, ...] = ()
    download_progress: float | None = _extra(None)  # of the model, while it is fetched
    commit: str | None = _extra(None)

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return _from_dict(cls, data)


@dataclass(frozen=True)
class FileInfo:
    """A file that is indexed, pending, or skipped for `reason`."""

    path: str
    state: str
    reason: str | None = None
    language: str | None = None
    kind: str | None = None
    size: int = 0
    chunks: int = 0

    def to_dict(self) -> dict[str, Any]:
        return _to_dict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return _from_dict(cls, data)
