"""What an expression can stand for. `Values` holds all the alternatives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from freshdex.queries.graph.file import Declaration, File

_MAX_ALTERNATIVES = 16

# What a name is used as. Some languages keep types, methods and fields apart, so that they can share a name.
Usage = Literal["any", "value", "call", "type", "macro"]


@dataclass(frozen=True, slots=True)
class Instance:
    """A value of one of the repository's types."""

    declaration: Declaration
    arguments: tuple["Values", ...] = ()


@dataclass(frozen=True, slots=True)
class Named:
    """A definition itself: a function, a class, an inline module, or a variable that has not been looked into."""

    declaration: Declaration
    receiver: Instance | None = None
    is_virtual: bool = False  # an override may run instead


@dataclass(frozen=True, slots=True)
class Super:
    instance: Instance


@dataclass(frozen=True, slots=True)
class Module:
    """It has no files if it is only a folder, or was not found."""

    paths: tuple[str, ...]
    importer: File
    written: str = ""


@dataclass(frozen=True, slots=True)
class Package:
    """The files anywhere whose `package` line gives this name."""

    name: str
    importer: File


@dataclass(frozen=True, slots=True)
class Foreign:
    """A value of a library's type. With no name, it is some container or, if it holds nothing, anything at all."""

    name: str = ""
    arguments: tuple["Values", ...] = ()


@dataclass(frozen=True, slots=True)
class Library:
    """A library's module, class or function, by its dotted name; or a member that a library gives to `receiver`."""

    name: str
    receiver: Foreign | Instance | None = None
    steps: int = 0  # how many names lead to it from a module. A global is one.

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(frozen=True, slots=True)
class Unknown:
    pass


Value: TypeAlias = Instance | Named | Super | Module | Package | Foreign | Library | Unknown
Values: TypeAlias = tuple[Value, ...]

UNKNOWN: Values = (Unknown(),)
OPAQUE: Values = (Foreign(),)  # whatever a library gave


def union(alternatives: Iterable[Values]) -> Values:
    listed = [value for values in alternatives for value in values]
    if len(listed) < 2:
        return tuple(listed)
    distinct = tuple(dict.fromkeys(listed))
    return distinct if len(distinct) <= _MAX_ALTERNATIVES else distinct[:_MAX_ALTERNATIVES] + UNKNOWN


def container(elements: Values) -> Values:
    return (Foreign("", (elements,)),)
