"""The values that pass between layers, and the one error that users see."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self, TypeVar

# Raise this when parsing, terms or the records change: an older index is then rebuilt, and a newer one refused.
INDEX_FORMAT = 1
MAX_QUERY_BYTES = 32 * 1024
MAX_K = 1000
MAX_CONTEXT = 100
MAX_NUMBER = 2**31 - 1  # of an offset or a line
KINDS = ("code", "test", "docs", "config")
TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "type", "module"})
MODES = ("auto", "keyword", "semantic")

ErrorCode = Literal[
    "bad_request",
    "bad_pattern",
    "bad_root",
    "bad_settings",
    "not_found",
    "too_large",
    "unauthorized",
    "forbidden",
    "newer_format",
    "storage",
    "git",
    "provider",
    "service",
]


class FreshdexError(Exception):
    """A failure the user can act on. The message says what to do."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message

    def to_dict(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message}}


# What is stored. These are tuples because hundreds of thousands cross a pipe and reach a database in one build.
# Lines count from 1 and include both ends. Byte offsets index the stored text: UTF-8, with LF line ends.


class Symbol(NamedTuple):
    name: str
    scope: str  # the enclosing names, joined by dots
    kind: str  # class, interface, struct, enum, type, module, function, method, constant, variable, macro or section
    start_line: int  # the line of its name
    end_line: int
    signature: str
    docstring: str

    @property
    def qualified(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name


class Import(NamedTuple):
    module: str  # as written, without quotes: "os.path", "../util", "crate::io::copy"
    line: int


class Chunk(NamedTuple):
    start_line: int
    end_line: int
    start_byte: int
    end_byte: int
    symbol: str  # the qualified name of what it mostly shows
    types: str  # the types it defines, as exact terms
    names: str  # the other names it defines, as exact terms
    terms: str  # its keywords, in order
    card: str  # what a small model reads instead of the text
    card_key: bytes
    text_key: bytes


class Parsed(NamedTuple):
    text: bytes
    chunks: list[Chunk]
    symbols: str  # a JSON list of Symbol; only the few files that a query touches are ever decoded
    imports: str  # a JSON list of Import
    marks: bytes  # where its comments, strings, imports and calls are; see parsing.marks
    guess: str = ""  # the legacy encoding that it was taken to be in, if any


class FileRecord(NamedTuple):
    path: str  # relative to the root, with forward slashes
    stamp: str  # from stat; empty when too recent to trust
    digest: bytes = b""  # of the bytes on disk
    size: int = 0
    language: str = ""
    kind: str = ""  # one of KINDS
    skipped: str = ""  # the reason, if its text is not indexed
    summary: str = ""
    lines: int = 0
    chunks: int = 0
    guess: str = ""  # see Parsed
    id: int = 0  # given by the store; a changed file gets a new, higher one


# What is asked.


@dataclass(frozen=True)
class Where:
    """Which repositories, and which parts of them. `paths` and `root` are absolute, unless `repos` or `root` is set."""

    paths: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    root: str | None = None


Operation = Literal["search", "grep", "symbol", "refs", "outline", "related"]


@dataclass(frozen=True)
class Query:
    """One request of any kind. For `outline` and `related`, the file or folder is the first of `where.paths`."""

    operation: Operation
    text: str = ""
    where: Where = Where()
    k: int | None = None  # None: 10 for search and related, all for the rest
    offset: int = 0
    languages: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    wait: float | None = None  # None: until the text is current
    # search
    mode: str = "auto"
    similarity_threshold: float | None = None
    signatures: bool = False  # give each hit the signature of the definition that it starts inside
    # grep
    fixed: bool = False
    ignore_case: bool = False
    word: bool = False
    multiline: bool = False
    context: int = 0
    per_file: bool = False  # one result for each file, with its count
    # symbol
    body: bool = False
    # related
    line: int = 1

    @property
    def ranked(self) -> bool:
        return self.operation in ("search", "related")

    def __post_init__(self) -> None:
        size = len(self.text.encode(errors="replace"))
        if size > MAX_QUERY_BYTES:
            raise FreshdexError("too_large", f"The query is {size:,} bytes. Shorten it to {MAX_QUERY_BYTES:,} or less.")
        blank = not (self.text if self.operation == "grep" else self.text.strip())
        threshold = self.similarity_threshold
        for wrong, message in (
            (blank and self.operation not in ("outline", "related"), "The query is empty. Say what to look for."),
            (self.k is not None and not 1 <= self.k <= MAX_K, f"k must be from 1 to {MAX_K:,}."),
            (self.offset < 0, "offset must be 0 or more."),
            (self.line < 1, "Lines count from 1."),
            (not 0 <= self.context <= MAX_CONTEXT, f"context must be from 0 to {MAX_CONTEXT} lines."),
            (self.wait is not None and not self.wait >= 0, "wait must be 0 or more seconds."),
            (threshold is not None and not -1 <= threshold <= 1, "The similarity threshold must be from -1 to 1."),
            (self.mode not in MODES, f"mode must be one of: {', '.join(MODES)}."),
            (any(kind not in KINDS for kind in self.kinds), f"kind must be one of: {', '.join(KINDS)}."),
        ):
            if wrong:
                raise FreshdexError("bad_request", message)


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
