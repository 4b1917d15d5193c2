"""A query: one request, where it looks, and the options that all operations share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from freshdex.api.operations import OPERATIONS, Operation, Request
from freshdex.api.options import Flag, Limits, Option, parameters
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where

MAX_QUERY_BYTES = 32 * 1024
MAX_K = 1000
MAX_WAIT_SECONDS = 1e6  # that HTTP takes; a client sends a longer wait as "to the end"
FILTERS = ("languages", "globs", "kinds")  # the shared options that HTTP nests under "filters"

DetailLevel = Literal["", "lines", "whole"]


@dataclass(frozen=True)
class Query:
    request: Request
    where: Where = Where()
    k: Annotated[
        int | None,  # None: the best few for a ranked operation, and all for the rest
        Option(
            "At most this many results.",
            (Flag("-k", "give at most N results (default: {default_k})", "N"),),
            Limits(1, MAX_K, f"k must be from 1 to {MAX_K:,}."),
        ),
    ] = None
    offset: Annotated[
        int,
        Option(
            "Results to skip, to continue an answer that was cut.",
            (Flag("--offset", "skip N results, to continue an answer", "N"),),
            Limits(0, None, "offset must be 0 or more."),
        ),
    ] = 0
    languages: Annotated[
        tuple[str, ...],
        Option(
            "Only these languages, such as python. A leading ! excludes.",
            (Flag("--lang", "only this language, or with a leading ! any other", "NAME"),),
        ),
    ] = ()
    globs: Annotated[
        tuple[str, ...],
        Option(
            "Only paths that match, such as *.py. A leading ! excludes.",
            (Flag("-g --glob", "only paths that match, or with a leading ! that do not", "GLOB"),),
        ),
    ] = ()
    kinds: Annotated[
        tuple[Literal["code", "test", "docs", "config"], ...],
        Option("Only these kinds of file.", (Flag("--kind", "only this kind of file"),)),
    ] = ()
    wait: Annotated[
        float | None,  # None: until the text is current
        Option(
            "Seconds to wait for text still being indexed. null: to the end.",
            (Flag("--wait", "wait no longer for the index to be current", "SECONDS"),),
            Limits(0, None, "wait must be 0 or more seconds."),
        ),
    ] = None
    # For ranked hits: "lines" adds where each matched, and "whole" also the best ones' definitions and neighbours.
    detail: DetailLevel = ""
    confined: bool = False  # its caller may not read the dependencies that are installed outside the repositories

    @property
    def operation(self) -> Operation:
        return OPERATIONS[type(self.request)]

    @property
    def text(self) -> str:
        """What is looked for. It is empty for an operation that takes only a path."""
        parameter = self.operation.text_parameter
        return getattr(self.request, parameter.name) if parameter else ""

    @property
    def uses_vectors(self) -> bool:
        return self.operation.ranked and getattr(self.request, "mode", None) != "keyword"

    @property
    def uses_only_vectors(self) -> bool:
        return getattr(self.request, "mode", None) == "semantic"

    @property
    def reads_dependencies(self) -> bool:
        return bool(getattr(self.request, "deps", False))

    @property
    def starts_from_file(self) -> bool:
        """Whether the first of its paths is what it asks about, and not where it looks."""
        return self.operation.starts_from_file

    def values(self) -> dict[str, Any]:
        """Every option's value, by name. `make_query` does the reverse."""
        return {name: getattr(self, name) for name in SHARED} | self.request._asdict()

    def __post_init__(self) -> None:
        text, text_parameter = self.text, self.operation.text_parameter
        words = [text, *getattr(self.request, "hints", ()), *filter(None, [getattr(self.request, "to", None)])]
        size = len(" ".join(words).encode(errors="replace"))
        if size > MAX_QUERY_BYTES:
            raise FreshdexError("too_large", f"The query is {size:,} bytes. Shorten it to {MAX_QUERY_BYTES:,} or less.")
        if text_parameter and not (text if text_parameter.option.may_be_spaces else text.strip()):
            raise FreshdexError("bad_request", "The query is empty. Say what to look for.")

        values = self.values()
        for name, parameter in (SHARED | self.operation.parameters).items():
            parameter.check(values[name])


SHARED = parameters(Query)


def make_query(operation: Operation, where: Where, values: Mapping[str, Any], *, detail: DetailLevel = "") -> Query:
    """From the values that a front end was given. None stands for the default, and other names are passed over."""
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in values.items() if value is not None
    }
    request = operation.request_type(**{name: given[name] for name in operation.parameters if name in given})
    return Query(request, where, detail=detail, **{name: given[name] for name in SHARED if name in given})
