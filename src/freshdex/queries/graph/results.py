"""What a call gives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets
from freshdex.languages.reading.types import FUNCTION, TUPLE, read_type
from freshdex.languages.semantics import Binding, Effect
from freshdex.queries.graph import members, names, types
from freshdex.queries.graph.file import FUNCTIONS, TOP, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import (
    OPAQUE,
    UNKNOWN,
    Foreign,
    Instance,
    Library,
    Named,
    Value,
    Values,
    container,
    union,
)

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_RETURN = regex(rb"\b(?:return|yield)\b[ \t]*")
_MAX_RETURNS = 8  # a function with more, and no declared result, gives what cannot be told


def call(resolver: Resolver, callee: Value, file: File, arguments: list[Span]) -> Values:
    match callee:
        case Named(declaration) if declaration.role in FUNCTIONS:
            return returned(resolver, callee, _inferred(resolver, declaration, file, arguments))
        case Named():
            return types.instantiate(resolver, file, callee, (), {})
        case Library():
            return _from_library(resolver, callee, file, arguments)
        case Foreign(name, given) if name in (FUNCTION, "Callable") and given:
            return given[-1]
        case Instance(declaration) if declaration.role == "enum":  # one of its variants
            return (callee,)
        case Instance():
            inner = types.underlying(resolver, callee)
            return (
                union(call(resolver, value, file, arguments) for value in inner if isinstance(value, Foreign))
                or UNKNOWN
            )
    return OPAQUE if callee in OPAQUE else UNKNOWN


@remembered
def returned(resolver: Resolver, function: Named, inferred: types.Substitution) -> Values:
    declaration, file = function.declaration, function.declaration.file
    if result := file.signature(declaration.node).result:
        first = file.parameter_bindings(declaration.node)[:1] if file.semantics.explicit_self else []
        if function.receiver and first and first[0].type and _is_same_type(file, first[0], result):
            return (function.receiver,)
        return types.declared_type(resolver, file, result, types.seen_from(resolver, function) + inferred)
    if file.semantics.is_static and declaration.name:
        return UNKNOWN
    spans = _returned_expressions(file, file.implementation(declaration.node))
    return union(resolver.evaluate(file, span) for span in spans) if spans else UNKNOWN


def _is_same_type(file: File, parameter: Binding, result: Span) -> bool:
    """As in `def copy(self: T) -> T`."""
    declared = file.spelling(parameter.type or (0, 0)).strip()
    return file.spelling(parameter.pattern) == "self" and declared == file.spelling(result)


def _returned_expressions(file: File, node: int) -> list[Span]:
    """None at all for a generator, or if there are too many."""
    code, body, end = file.code, file.bodies[node], file.ends[node]
    if not body:
        return []
    if not file.name_span(node) and code[body] != ord("{"):
        return [(body, end)]

    spans: list[Span] = []
    for keyword in _RETURN.finditer(code, body, end):
        if next((scope for scope in file.scopes_at(keyword.start()) if file.roles[scope] in FUNCTIONS), None) == node:
            if keyword[0].startswith(b"yield") or len(spans) == _MAX_RETURNS:
                return []
            closer = brackets.find(code, rb"[;}]|\n(?!\s*[.?:|&])", keyword.end(), end)
            spans.append((keyword.end(), closer[0] if closer else end))
    return [span for span in spans if span[0] < span[1]]


def _inferred(resolver: Resolver, function: Declaration, file: File, arguments: list[Span]) -> types.Substitution:
    """Its own type parameters, where an argument is declared as `T` or as `Container<T>`."""
    owner = function.file
    wanted = {owner.spelling(binding.pattern) for binding in owner.signature(function.node).type_parameters}
    if result := owner.signature(function.node).result:
        name = owner.spelling(result)
        wanted |= {name} if any(map(types.type_variable, owner.declared(TOP, name))) else set()
    if not wanted:
        return ()

    found: dict[str, Values] = {}
    listed = owner.parameter_bindings(function.node)
    listed = listed[1:] if listed and owner.spelling(listed[0].pattern).endswith(("self", "cls")) else listed
    for parameter, argument in zip(listed, arguments, strict=False):
        written = read_type(owner.code, owner.text, parameter.type or (0, 0))
        inner = written.arguments[0] if written and len(written.arguments) == 1 else None
        if written and written.parts[0] in wanted:
            found.setdefault(written.parts[0], resolver.evaluate(file, argument))
        elif written and inner and inner.parts[0] in wanted and written.parts[0] != FUNCTION:
            given = resolver.evaluate(file, argument)
            found.setdefault(inner.parts[0], union(_held(resolver, value) for value in given))
    return tuple((name, values) for name, values in found.items() if values and values != UNKNOWN)


def _held(resolver: Resolver, argument: Value) -> Values:
    """A class is a `type[T]`, and a container holds its `T`."""
    if isinstance(argument, Named):
        return (Instance(argument.declaration),) if argument.declaration.role == "class" else UNKNOWN
    if isinstance(argument, Instance) and len(argument.arguments) == 1:
        return argument.arguments[0]
    return members.element(resolver, argument, None)


def _from_library(resolver: Resolver, callee: Library, file: File, arguments: list[Span]) -> Values:
    semantics, name = file.semantics, callee.last_name
    if callee.receiver is not None:
        effect = semantics.methods.get(name)
        if name == "map" and arguments:
            functions = resolver.evaluate(file, arguments[0])
            return container(union(call(resolver, function, file, []) for function in functions))
        if isinstance(callee.receiver, Instance) and effect and not semantics.is_static:
            held = members.element(resolver, callee.receiver, semantics)  # its base class may be a container
            return OPAQUE if held == UNKNOWN else _apply(resolver, effect, container(held), file)
        return _apply(resolver, effect, (callee.receiver,), file) if effect else OPAQUE

    effect = semantics.functions.get(callee.name) or semantics.functions.get(name)
    if effect == "type" and arguments:
        return types.declared_type(resolver, file, arguments[0], ())
    if effect == "module" and arguments:
        written = file.text[slice(*arguments[0])].decode(errors="replace")
        is_literal = not file.spelling(arguments[0]).strip('"')
        return names.module(resolver, file, written[1:-1]) if is_literal else UNKNOWN
    if effect and arguments:
        return _apply(resolver, effect, resolver.evaluate(file, arguments[0]), file)

    owner = callee.name.rpartition(".")[0]
    if semantics.has_module_paths and name in ("new", "with_capacity") and owner[:1].isupper():
        return (Foreign(owner),)
    is_class = name[:1].isupper() and not semantics.is_static
    return (Foreign(name),) if is_class else OPAQUE


def _apply(resolver: Resolver, effect: Effect, subject: Values, file: File) -> Values:
    semantics = file.semantics
    if effect == "same":
        return subject
    if effect == "wrapped":
        return container(subject)
    if effect == "boxed":
        return (Foreign(semantics.pointers[0], (subject,)),)
    if effect == "items":
        pairs = [value.arguments for value in subject if isinstance(value, Foreign) and len(value.arguments) == 2]
        return container(tuple(Foreign(TUPLE, pair) for pair in pairs)) if pairs else OPAQUE

    by_loop = effect in ("numbered", "iterated")
    held = union(members.element(resolver, value, semantics, by_loop=by_loop) for value in subject) or UNKNOWN
    if effect == "numbered":
        return container((Foreign(TUPLE, (OPAQUE, held)),))
    return held if effect == "element" else container(held)
