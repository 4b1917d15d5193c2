"""The values that queries and status requests return, and their JSON form."""

from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

T = TypeVar("T")


def _optional(default: T) -> T:
    """A field that is left out of the JSON while it has its default value."""
    return field(default=default, metadata={"optional": True})


class _JsonValue:
    """The base of a dataclass that is sent as a JSON object."""

    __slots__ = ()

    def to_dict(self: Any) -> dict[str, Any]:
        data = {}
        for spec in fields(self):
            value = getattr(self, spec.name)
            if not (spec.metadata and value == spec.default):
                data[spec.name] = list(value) if isinstance(value, tuple) else value
        return data

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        # Unknown keys are dropped, so an older client can read a newer service.
        known = cls.__annotations__
        return cls(
            **{key: tuple(item) if isinstance(item, list) else item for key, item in data.items() if key in known}
        )


@dataclass(frozen=True, slots=True)
class Hit(_JsonValue):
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
    kind: str | None = _optional(None)  # a symbol's kind; call, import, use or string; file; what a change did
    signature: str | None = _optional(None)
    docstring: str | None = _optional(None)
    summary: str | None = _optional(None)  # a file's, written by a model
    depth: int | None = _optional(None)  # nesting in an outline; steps from the name asked about, in the call graph
    column: int | None = _optional(None)  # where in its line the match begins, in characters from 1
    count: int | None = _optional(None)  # a file's matching lines
    before: tuple[str, ...] = _optional(())
    after: tuple[str, ...] = _optional(())
    certain: bool | None = _optional(None)  # of a use of a name: False if it only possibly means the definition
    target: str | None = _optional(None)  # that definition's path:line, if it is certain
    reason: str | None = _optional(None)  # why it is only possible; or what a change or a commit did to it
    cell: int | None = _optional(None)  # in a notebook, the cell that it starts in, counted from 1
    via: tuple[str, ...] = _optional(())  # the definitions by which a caller or a test reaches a changed one, that last
    commit: str | None = _optional(None)
    date: str | None = _optional(None)  # the commit's, in ISO 8601
    author: str | None = _optional(None)
    captures: dict[str, str] | None = _optional(None)  # what each $NAME of a structural pattern matched
    package: str | None = _optional(None)  # the dependency that it is in, whose folder is then `root`
    version: str | None = _optional(None)


@dataclass(frozen=True)
class Results(_JsonValue):
    """The answer to any query. `total` counts results before any cut for size."""

    results: tuple[Hit, ...]
    total: int
    truncated: bool = False
    took_ms: float = 0.0
    fresh: bool = True
    vector_coverage: float = 0.0
    weak: bool = False
    notes: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = _optional(())  # near names, when a name is not found
    commits: dict[str, str] | None = _optional(None)  # for a team index: the commit that each repository is at

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"results": [hit.to_dict() for hit in self.results]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return super().from_dict(data | {"results": [Hit.from_dict(hit) for hit in data["results"]]})


@dataclass(frozen=True)
class Detail:
    """What our own front ends show of a ranked hit. It is not public."""

    place: Hit  # its definition, or else the lines around the match. Only the best hits have their text.
    line: int  # that matched
    matched: str  # and its text
    others: tuple[str, ...] = ()  # the other functions in the hit
    callers: tuple[Hit, ...] = ()
    callees: tuple[Hit, ...] = ()
    has_more_callers: bool = False
    has_more_callees: bool = False

    def to_dict(self) -> dict[str, Any]:
        hits = {name: [hit.to_dict() for hit in getattr(self, name)] for name in ("callers", "callees")}
        return vars(self) | hits | {"place": self.place.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        values = {name: data[name] for name in cls.__annotations__}
        values |= {name: tuple(map(Hit.from_dict, data[name])) for name in ("callers", "callees")}
        values |= {"place": Hit.from_dict(data["place"]), "others": tuple(data["others"])}
        return cls(**values)


@dataclass(frozen=True)
class DetailedResults(Results):
    details: tuple[Detail, ...] = ()  # one for each hit
    is_unsure: bool = False  # the first hit is unlikely to be the answer

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"details": [detail.to_dict() for detail in self.details]}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        details = tuple(map(Detail.from_dict, data.get("details", ())))
        return cls(**vars(Results.from_dict(data)), details=details, is_unsure=data.get("is_unsure", False))


@dataclass(frozen=True)
class Status(_JsonValue):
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
    download_progress: float | None = _optional(None)  # of the model, while it is fetched
    commit: str | None = _optional(None)


@dataclass(frozen=True)
class FileInfo(_JsonValue):
    """A file that is indexed, pending, or skipped for `reason`. An indexed one has a reason if it was not parsed."""

    path: str
    state: str
    reason: str | None = None
    language: str | None = None
    kind: str | None = None
    size: int = 0
    chunks: int = 0
