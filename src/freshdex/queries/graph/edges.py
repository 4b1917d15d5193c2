"""The uses of a definition, and the calls in its body."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from freshdex.core import cancellation
from freshdex.languages import marks
from freshdex.languages.base import regex
from freshdex.languages.reading import expressions
from freshdex.queries.graph import aliases, by_name, components, hierarchy, meaning, overloads, types, variables
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.meaning import Meaning, Use
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import UNKNOWN, Foreign, Instance, Library, Named, Values

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

CALLS, OTHER_USES, IN_CODE, ALL_USES = ("call",), ("use",), ("call", "use"), ("call", "import", "use")

_NAME = regex(rb"(?<![\w$\x80-\xff])#?[A-Za-z_$\x80-\xff][\w$\x80-\xff]*[?!]?")
_HYPHENATED = regex(rb"(?<![\w$-])[A-Za-z_][\w-]*")
_KEYWORDS = frozenset(b"if for while switch catch return sizeof void async function".split())
_ATTRIBUTE = regex(rb"[ \t]*#\[")  # Rust's, whose words look like calls
_TAG = regex(rb"(?<![\w)\]])<(?:[\w$]+\.)*\Z")
_DECORATOR = regex(rb"(?:^|\n)[ \t]*@(?:\w+\.)*\Z")
_TYPE_ARGUMENTS = regex(rb"(?:\[[\w\s,.*\[\]]{1,120}\]|(?:::)?<[^;()\n]{1,300}>)\(")


class Edge(NamedTuple):
    use: Use
    definition: Declaration
    doubt: str = ""  # why it is only possible


class Uses(NamedTuple):
    edges: list[Edge]
    other_meanings: int  # how many times its name means something else


def uses_in(file: File, name: str) -> Iterator[Use]:
    for start, kind in marks.uses(file.text, file.facts.marks, name, file.language):
        end = start + len(name.encode())
        yield Use(file, start, end, "call" if kind == "use" and _is_unusual_call(file, start, end) else kind)


def _is_unusual_call(file: File, start: int, end: int) -> bool:
    """A call with no parenthesis straight after its name: a JSX tag, a decorator, `new A`, or with type arguments."""
    code, semantics = file.code, file.semantics
    if code.startswith(b".", end) or file.rules.semantics is None:
        return False
    if code.startswith(b"[", end):
        return semantics.bases_are_embedded and bool(_TYPE_ARGUMENTS.match(code, end))
    if _TYPE_ARGUMENTS.match(code, end):
        return True
    if semantics.is_static:
        return False
    before = code[max(start - 80, 0) : start]
    is_tag = file.language in ("javascript", "tsx") and _TAG.search(before)
    return bool(is_tag or _DECORATOR.search(before) or before.endswith(b"new ") or file.text.startswith(b"`", end))


@remembered
def incoming(resolver: Resolver, definition: Declaration, kinds: tuple[str, ...]) -> Uses:
    """Its uses of these kinds, in the files that the query's paths and filters let through."""
    return uses_at(resolver, definition, _places(resolver, definition), kinds)


def uses_at(
    resolver: Resolver, definition: Declaration, places: list[tuple[File, str]], kinds: tuple[str, ...]
) -> Uses:
    edges, other_meanings = [], 0
    if definition.role == "component" and "import" in kinds:
        lazy = components.lazy_imports(resolver, definition.file)
        edges = [
            Edge(Use(file, *span, "import"), definition) for file, span in lazy if resolver.project.is_wanted(file)
        ]
    is_property, is_member = variables.is_property(definition), bool(types.owners(resolver, definition))
    for file, name in places:
        cancellation.check()
        for use in _wanted_uses(resolver, file, name):
            use = use._replace(kind="call") if is_property and use.kind == "use" else use
            if use.kind not in kinds or (file is definition.file and use.start == definition.offset):
                continue
            doubt = None
            if name != definition.name or _has_form(use, definition, is_member):
                if not resolver.may_resolve(file):
                    break
                doubt = doubt_of(resolver, use, definition)
            if doubt is None:
                other_meanings += name == definition.name
            else:
                edges.append(Edge(use, definition, doubt))
    return Uses(edges, other_meanings)


@remembered
def _wanted_uses(resolver: Resolver, file: File, name: str) -> tuple[Use, ...]:
    return tuple(uses_in(file, name)) if resolver.project.is_wanted(file) else ()


def _has_form(use: Use, definition: Declaration, is_member: bool) -> bool:
    """Whether a function of a static language can be used as this is written. Most uses then need not be resolved."""
    file, semantics = use.file, use.file.semantics
    if not (semantics.is_static and definition.file.semantics is semantics and definition.role in FUNCTIONS):
        return True
    is_path, has_receiver = file.code.endswith(b"::", 0, use.start), use.has_receiver
    if use.kind != "call":  # a bare name is never a method, and only in Go can a function follow a dot
        as_value = semantics.bases_are_embedded if has_receiver else not is_member
        return use.kind == "import" or is_path or as_value

    takes_receiver = variables.takes_receiver(definition)
    if semantics.has_module_paths and has_receiver and not (is_path or takes_receiver):
        return False
    arguments = expressions.arguments(file.code, use.end)
    if arguments is None or (semantics.bases_are_embedded and len(arguments) == 1):  # Go's f(g())
        return True
    return overloads.takes(definition, len(arguments) - (takes_receiver and (is_path or not has_receiver)))


def _places(resolver: Resolver, definition: Declaration) -> list[tuple[File, str]]:
    """A constructor is called by the name of its class, or of a subclass."""
    file = definition.file
    found = list(aliases.spellings(resolver, definition))
    constructor_names = file.rules.constructor, by_name.owner_name(definition)
    is_constructor = definition.role in FUNCTIONS and definition.name in constructor_names
    classes = hierarchy.owners(resolver, definition) if is_constructor and file.rules.semantics else []
    for owner in classes:  # it grows
        keywords = ("cls",) if file.semantics.explicit_self else ("this", "super")
        found += [*aliases.spellings(resolver, owner)] if owner.name else []
        found += [(owner.file, keyword) for keyword in keywords]
        classes += [heir.declaration for heir in hierarchy.subtypes(resolver, owner) if heir.declaration not in classes]
    return list(dict.fromkeys(found))


def doubt_of(resolver: Resolver, use: Use, definition: Declaration) -> str | None:
    """None if the use cannot mean the definition, and else the reason for doubt, if there is any."""
    meant = meaning.of(resolver, use)
    for values in (meant.named, meant.reached):
        found = meaning.distinct(values)
        if any(meaning.is_same(other, definition) for other in found):
            return _doubt_among(found, values, meant, use)

    values = meant.named + meant.reached
    for value in values:
        if isinstance(value, Named) and hierarchy.may_dispatch(resolver, value, definition):
            return f"through {value.declaration.qualified}"
        if isinstance(value, Library) and (base := _library_base(resolver, value, definition)):
            return f"through {base}.{value.name}"
    if use.file.rules.semantics is None and _stands_in(resolver, values, definition):
        return "" if len(values) == 1 and _is_only_version(resolver, definition) else "one of several definitions"
    is_possible = (
        use.file.fold(use.name) == use.file.fold(definition.name)
        and meaning.is_open(values, use)
        and _may_be(resolver, use, values, definition)
    )
    return _unresolved(use) if is_possible else None


def only_meaning(resolver: Resolver, use: Use) -> Declaration | None:
    """The definition that it certainly means, if there is one."""
    meant = meaning.of(resolver, use)
    found = meaning.distinct(meant.named)
    return found[0] if len(found) == 1 and not _doubt_among(found, meant.named, meant, use) else None


def _doubt_among(found: list[Declaration], values: Values, meant: Meaning, use: Use) -> str:
    # A class and its constructor are not alternatives.
    alternatives = [other for other in found if other.role not in TYPES] if use.kind == "call" else found
    if len(alternatives) > 1 or (len(found) > 1 and not alternatives):
        return f"one of {len(alternatives or found)} definitions"
    if meaning.is_open(values, use):
        return _unresolved(use)
    if any(isinstance(value, Library) for value in values):
        return "it may also be a library's"
    return f"through the variable {meant.variable}" if meant.variable and values is meant.reached else ""


def _unresolved(use: Use) -> str:
    if use.has_receiver:
        return "the receiver's type is unknown"
    return "a key or a keyword argument" if meaning.is_label(use) else "the name could not be resolved"


def _stands_in(resolver: Resolver, values: Values, definition: Declaration) -> bool:
    """`by_name` answers for a constructor with its class, and for a prototype with its definition."""
    owner = by_name.owner_name(definition)
    return any(
        (found.role in TYPES and found.name == owner == definition.name)
        or (definition.role == "prototype" and by_name.owner_name(found) == owner)
        for found in meaning.distinct(values)
    )


def _is_only_version(resolver: Resolver, definition: Declaration) -> bool:
    same = [other for other in definition.file.named(definition.name) if other.role == definition.role]
    return len(same) == 1


def _library_base(resolver: Resolver, called: Library, method: Declaration) -> str:
    """The type that has the method from a library, if this method's own type extends that."""
    receiver = called.receiver
    if receiver is None or called.name != method.name:
        return ""
    for owner in hierarchy.owners(resolver, method):
        if isinstance(receiver, Instance) and types.inherits(resolver, owner, receiver.declaration):
            return receiver.declaration.name
        bases = [base.name for base in types.ancestors(resolver, Instance(owner)) if isinstance(base, Foreign)]
        if isinstance(receiver, Foreign) and receiver.name in bases:
            return receiver.name
    return ""


def _may_be(resolver: Resolver, use: Use, values: Values, definition: Declaration) -> bool:
    """Whether a use that could not be resolved has the form that a use of this definition would."""
    file, semantics = use.file, use.file.semantics
    if file.rules.has_folder_scope:  # a module's variable is set by its bare name, and its output is read after a dot
        return by_name.owner_name(definition) == ("output" if use.has_receiver else "var")
    if file.rules.semantics is None:
        return True
    is_member, is_function = bool(types.owners(resolver, definition)), definition.role in FUNCTIONS
    if not (is_member or UNKNOWN[0] in values):
        return False
    if not use.has_receiver:
        if _ATTRIBUTE.match(file.code, file.line_starts[file.line_of(use.start) - 1]):
            return False
        if meaning.is_label(use):
            return not is_function and definition.role not in TYPES
        is_in_template = file.component is not None and next(file.scopes_at(use.start)) == TOP
        return not is_member or is_in_template or semantics.implicit_self or use.kind == "import"
    if not semantics.is_static:
        return is_member or definition.scope == TOP or not semantics.has_submodules

    is_path = file.code.endswith(b"::", 0, use.start)
    is_reachable = is_member or is_path or definition.role in TYPES or semantics.bases_are_embedded
    return is_reachable and _has_form(use, definition, is_member)


def outgoing(resolver: Resolver, definition: Declaration) -> list[Edge]:
    """The calls in its body of what the repository defines. A call that may mean several has an edge for each."""
    file, edges = definition.file, list[Edge]()
    start = expressions.decorated_start(file.code, file.starts[definition.node])
    for use in _calls(file, start, file.ends[definition.node]):
        if not resolver.may_resolve(file):
            break
        if use.kind != "call":
            read = only_meaning(resolver, use)
            edges += [Edge(use._replace(kind="call"), read)] if read and variables.is_property(read) else []
            continue

        meant = meaning.of(resolver, use)
        # What a variable holds, or a class's constructor, says more than the variable or the class.
        values = meant.reached if meaning.distinct(meant.reached) else meant.named
        found = [other for other in meaning.distinct(values) if _is_callable(other)]
        found = [other for other in found if other.role not in TYPES] or found
        edges += [Edge(use, other, _doubt_among(found, values, meant, use)) for other in found]
        if not found and meaning.is_open(values, use):
            named = by_name.definitions(resolver, file.family, use.name)
            edges += [Edge(use, other, _unresolved(use)) for other in named if _may_be(resolver, use, values, other)]
    return edges


def _is_callable(declaration: Declaration) -> bool:
    """A parameter or a local variable is no definition to go to."""
    is_shared = declaration.scope_role in OWNERS | {"file", "module"} or bool(declaration.holder)
    return not declaration.binding or is_shared or declaration.file.symbol_of(declaration) is not None


def _calls(file: File, start: int, end: int) -> Iterator[Use]:
    """And each member that is read, where that may call a property."""
    defined, called = file.name_ends
    for found in (_HYPHENATED if "-" in file.rules.name_characters else _NAME).finditer(file.code, start, end):
        first, last = found.span()
        if found[0][-1] in b"?!" and last not in called:
            last -= 1
        is_call = file.rules.call.match(file.code, last) or last in called or _is_unusual_call(file, first, last)
        if is_call and last not in defined and (found[0] not in _KEYWORDS or file.code.endswith(b".", 0, first)):
            yield Use(file, first, last, "call")
        elif file.semantics.property_marker and file.code.endswith(b".", 0, first):
            yield Use(file, first, last, "use")


def dispatched(resolver: Resolver, edge: Edge) -> list[Edge]:
    """The overrides that a call of a method may run instead."""
    values = meaning.of(resolver, edge.use).named
    called = next(
        (value for value in values if isinstance(value, Named) and value.declaration is edge.definition), None
    )
    if called is None or not called.is_virtual or edge.definition.role not in FUNCTIONS:
        return []
    found = [edge.definition]
    for method in found:  # it grows
        found += [heir.declaration for heir in hierarchy.heirs(resolver, method) if heir.declaration not in found]
    through = f"through {edge.definition.qualified}"
    return [Edge(edge.use, method, through) for method in found[1:] if hierarchy.may_dispatch(resolver, called, method)]


def caller_of(use: Use) -> Declaration | None:
    """The innermost function with a name around it, or else the variable whose value it is in."""
    file = use.file
    symbol = file.symbol_around(file.line_of(use.start))
    around = file.declaration_of(symbol) if symbol else None
    if symbol and symbol.kind in FUNCTIONS and around and around.binding:  # a function that a call wraps
        return around
    for scope in file.scopes_at(use.start):
        if file.roles[scope] in FUNCTIONS and file.name_span(scope):
            return file.definition(scope)
    return around if symbol and (symbol.kind in ("variable", "constant") or around is file.component) else None
