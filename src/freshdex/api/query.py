"""One request of any kind, and its limits."""

from dataclasses import dataclass
from typing import Literal

from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS, Where

MAX_QUERY_BYTES = 32 * 1024
MAX_K = 1000
MAX_CONTEXT = 100
MAX_NUMBER = 2**31 - 1  # of an offset or a line
MODES = ("auto", "keyword", "semantic")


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
    def uses_vectors(self) -> bool:
        return self.operation in ("search", "related") and self.mode != "keyword"

    @property
    def uses_only_vectors(self) -> bool:
        return self.mode == "semantic"

    @property
    def starts_from_file(self) -> bool:
        """Whether the first of its paths is what it asks about, and not where it looks."""
        return self.operation == "related"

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
