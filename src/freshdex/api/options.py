"""How an option is declared: a field annotated as `Annotated[type, Option(...)]`. All front ends read that."""

from functools import cache
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from freshdex.core.errors import FreshdexError

MAX_NUMBER = 2**31 - 1  # of an offset or a line
REQUIRED: Any = ...  # in place of a default, as pydantic writes it


class Flag(NamedTuple):
    """An option on the command line."""

    names: str  # such as "-C --context"
    help: str
    metavar: str | None = None


class Limits(NamedTuple):
    minimum: float
    maximum: float | None
    message: str  # for a value outside them


class Option(NamedTuple):
    description: str | None = None  # in HTTP and MCP, where the option has its field's name
    flags: tuple[Flag, ...] = ()
    limits: Limits | None = None
    may_be_spaces: bool = False  # for a query's text, which must otherwise hold more than white space
    replaces_invalid_bytes: bool = False  # with U+FFFD, as indexing does


class Parameter(NamedTuple):
    """An option together with what its field says about it."""

    name: str
    option: Option
    annotation: Any
    default: Any
    value_type: type  # bool, int, float or str; for a repeated option, the type of one item
    choices: tuple[str, ...]
    repeated: bool

    def check(self, value: Any) -> None:
        limits = self.option.limits
        if limits and value is not None:
            maximum = float("inf") if limits.maximum is None else limits.maximum
            if not limits.minimum <= value <= maximum:  # NaN is refused too
                raise FreshdexError("bad_request", limits.message)

        if self.choices and not set(value if self.repeated else [value]).issubset(self.choices):
            singular = self.name.removesuffix("s")
            raise FreshdexError("bad_request", f"{singular} must be one of: {', '.join(self.choices)}.")


@cache
def parameters(declared: Any) -> dict[str, Parameter]:
    """The options of a NamedTuple or a dataclass, by name and in their order."""
    defaults = getattr(declared, "_field_defaults", vars(declared))
    return {
        name: _parameter(name, annotation.__origin__, annotation.__metadata__[0], defaults.get(name, REQUIRED))
        for name, annotation in declared.__annotations__.items()
        if hasattr(annotation, "__metadata__")
    }


def _parameter(name: str, annotation: Any, option: Option, default: Any) -> Parameter:
    # An annotation is T, `T | None` or `tuple[T, ...]`, where T is a plain type or a Literal of strings.
    container = get_origin(annotation)
    item = get_args(annotation)[0] if container in (tuple, UnionType) else annotation
    choices = get_args(item) if get_origin(item) is Literal else ()
    return Parameter(name, option, annotation, default, str if choices else item, choices, container is tuple)
