"""What a language tells the call graph: how to read its declarations, and how its names and types behave."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from freshdex.languages.base import Span

# From a value to a part of it: by position, by a member's name, through the constructor that a span names, or
# to an element, to what `with` or `except` gives, to the same value or to one that cannot be told.
Path = tuple[int | bytes | Span | Literal["element", "entered", "same", "unknown"], ...]

# What a function, method or generic type of the standard library gives. Its subject is its receiver or first argument.
Effect = Literal[
    "same",  # the subject
    "element",  # what the subject holds
    "wrapped",  # a container or an optional of the subject
    "boxed",  # a pointer to the subject
    "iterated",  # a container of what a loop over the subject gives
    "elements",  # a container or an optional of what the subject holds
    "numbered",  # pairs of a number and what the subject holds
    "items",  # pairs of a mapping's keys and values
    "type",  # a value of the type that its first argument spells
    "module",  # the module that its first argument names
    "union",  # any of its arguments
    "class",  # the type itself, and not a value of it
    "result",  # what the subject returns
]


class Binding(NamedTuple):
    pattern: Span
    type: Span | None = None
    value: Span | None = None
    path: Path = ()


class Signature(NamedTuple):
    type_parameters: tuple[Binding, ...] = ()
    parameters: Span | None = None
    result: Span | None = None
    receiver: Binding | None = None  # where it is apart from the parameters, and says what the method belongs to


class Imported(NamedTuple):
    name: str  # in the importing scope; "*" for all that it holds
    module: str  # as `resolve_import` takes it; empty if `members` start in the importing scope
    members: tuple[str, ...] = ()
    is_export: bool = False  # other files see the name, and this one does not


BindingReader = Callable[[bytes, int, int], Iterable[Binding]]


class Semantics(NamedTuple):
    # Readers. All but the first take the masked text and offsets in it.
    read_imports: Callable[[str], Iterable[Imported]]  # from an import or export statement
    read_bindings: Mapping[str, BindingReader]  # by the node's role; "parameter" reads a whole list
    read_signature: Callable[[bytes, int, Span | None, int], Signature]  # from its start, its name and its body's start
    read_bases: Callable[[bytes, int, Span | None, int], list[Span]]  # likewise
    # From a module that is not in the repository, and the names of its folders and modules, to whether it is a library.
    is_library: Callable[[str, frozenset[str]], bool] = lambda module, known: True

    # Scopes.
    is_static: bool = False  # a value has just the members of its declared type, and a local is seen only below itself
    implicit_self: bool = False  # a bare name may be a member of a class around it, and a call only names methods
    explicit_self: bool = False  # a method's first parameter is its receiver
    # Files with the same `package` line see each other's names: in one folder, or anywhere if it is a full name.
    packages: Literal["", "folder", "named"] = ""
    has_submodules: bool = False  # a module's members include the files in its folder
    has_globals: bool = False  # a script sees other scripts' names
    has_module_paths: bool = False  # `crate`, `self`, `super` and a library's name begin a path, with no import
    prelude: tuple[str, ...] = ()  # set if macros can hide an import: the names that need none

    # Types.
    has_overloads: bool = False
    has_extensions: bool = False  # a method may be defined outside its type, in any file
    is_structural: bool = False  # a type implements an interface by having its methods
    structural_base: str = ""  # or only an interface that has this base
    bases_are_embedded: bool = False  # a base lends its members, but its methods are not overridden
    self_type: str = ""
    nulls: tuple[str, ...] = ()  # values and types that have no members to call
    any_types: tuple[str, ...] = ()  # these say nothing about a value
    empty_bases: tuple[str, ...] = ()  # a library's classes that add no members
    mappings: tuple[str, ...] = ()  # containers whose last type argument is what they hold
    pointers: tuple[str, ...] = ()  # containers that also have the members of what they hold
    deref: tuple[str, str] | None = None  # the trait and the associated type with which a type becomes a pointer
    generic_types: Mapping[str, Effect] = {}
    functions: Mapping[str, Effect] = {}  # by their last name or their last two, joined by a dot
    methods: Mapping[str, Effect] = {}
    callbacks: tuple[str, ...] = ()  # the methods that call a function with each element
    common_methods: tuple[str, ...] = ()  # more of the standard library's, which give nothing of interest
    class_members: Mapping[str, str] = {}  # what a library's base class adds: the container of the class that each is
    property_marker: re.Pattern[bytes] | None = None  # before the name of a method that is called by being read

    def is_common(self, method: str) -> bool:
        return method in self.methods or method in self.callbacks or method in self.common_methods


def words(listed: str) -> tuple[str, ...]:
    return tuple(listed.split())


def effects(**names: str) -> dict[str, Effect]:
    """A table from the names with each effect: `effects(same="clone copy")`."""
    return {name: effect for effect, listed in names.items() for name in listed.split()}  # type: ignore[misc]
