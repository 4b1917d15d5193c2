"""What a variable, a parameter or a field holds: by its declared type, or else by what is assigned to it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freshdex.languages.base import Span
from freshdex.languages.reading import brackets, expressions
from freshdex.languages.reading.types import FUNCTION, TUPLE
from freshdex.queries.graph import members, results, types
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import OPAQUE, UNKNOWN, Foreign, Instance, Library, Named, Value, Values, union

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver


def contents(resolver: Resolver, values: Values) -> Values:
    """With each variable replaced by what it holds, and each property by what it gives."""
    return union(_contents(resolver, value) for value in values)


def _contents(resolver: Resolver, value: Value) -> Values:
    if isinstance(value, Library) and value.receiver is not None:
        is_awaited = value.name == "await" and isinstance(value.receiver, Instance)
        return (value.receiver,) if is_awaited else OPAQUE
    if not isinstance(value, Named):
        return (value,)

    declaration = value.declaration
    if declaration.binding and declaration.role != "type_parameter":
        return _held(resolver, value)
    if declaration.role == "variant":
        return (Instance(declaration.file.definition(declaration.scope)),)
    return results.returned(resolver, value, ()) if is_property(declaration) else (value,)


def is_property(declaration: Declaration) -> bool:
    marker = declaration.file.semantics.property_marker
    return bool(marker and declaration.role == "method" and marker.search(declaration.file.prefix(declaration)))


@remembered
def _held(resolver: Resolver, variable: Named) -> Values:
    declaration = variable.declaration
    file, binding = declaration.file, declaration.binding
    assert binding

    if binding.type and file.spelling(binding.type).strip() not in ("", "Final"):
        values = types.declared_type(resolver, file, binding.type, types.seen_from(resolver, variable))
    elif declaration.role == "parameter":
        values = _untyped_parameter(resolver, declaration)
    else:
        spans = [binding.value, *file.reassigned(declaration)]
        values = union(resolver.evaluate(file, span) for span in spans if span) if any(spans) else UNKNOWN

    for step in declaration.path:
        values = union(_part(resolver, file, value, step) for value in values) or UNKNOWN
    return values


def _part(resolver: Resolver, file: File, value: Value, step: int | bytes | Span | str) -> Values:
    """One step from a value to the name that a pattern binds."""
    semantics = file.semantics
    if isinstance(step, int):
        is_tuple = isinstance(value, Foreign) and value.name == TUPLE
        if semantics.bases_are_embedded and not is_tuple:  # Go's `value, ok := ...`
            return OPAQUE if step else (value,)
        return members.positional(resolver, value, step)
    if isinstance(step, bytes):
        return contents(resolver, resolver.member(value, step.decode(errors="replace"), "value", file))
    if isinstance(step, tuple):
        return _matched(resolver, file, value, step)
    if step == "element":
        return members.element(resolver, value, semantics, by_loop=True)
    if step == "entered":
        return _entered(resolver, file, value)
    return (value,) if step == "same" else UNKNOWN


def _matched(resolver: Resolver, file: File, value: Value, constructor: Span) -> Values:
    """The value as the variant or struct that a pattern names."""
    arguments = value.arguments if isinstance(value, Instance | Foreign) else ()
    if (name := file.spelling(constructor)) in ("Some", "Ok"):
        return (Foreign(TUPLE, (arguments[0] if arguments else (value,) if value in OPAQUE else UNKNOWN,)),)
    if name == "Err":
        return (Foreign(TUPLE, (arguments[1] if len(arguments) > 1 else UNKNOWN,)),)

    named = resolver.refer(file, constructor[1], "type")
    return union(
        types.instantiate(resolver, file, found, arguments, {}) if isinstance(found, Named) else UNKNOWN
        for found in named
    )


def _entered(resolver: Resolver, file: File, value: Value) -> Values:
    """What `with value as name` or `except value as name` binds."""
    if isinstance(value, Named):
        return (Instance(value.declaration),) if value.declaration.role == "class" else UNKNOWN
    if not isinstance(value, Instance):
        return members.element(resolver, value, file.semantics) if isinstance(value, Foreign) else UNKNOWN
    methods = [found for name in ("__enter__", "__aenter__") for found in resolver.member(value, name, "call", file)]
    return union(results.returned(resolver, found, ()) for found in methods if isinstance(found, Named)) or UNKNOWN


def _untyped_parameter(resolver: Resolver, parameter: Declaration) -> Values:
    file, binding = parameter.file, parameter.binding
    assert binding
    function, listed = file.definition(parameter.node), file.parameter_bindings(parameter.node)
    position = listed.index(binding) if binding in listed else 0

    if position == 0 and takes_receiver(function):
        owner = types.enclosing_instance(resolver, file, parameter.offset)
        is_class = b"@classmethod" in file.prefix(function) or function.name in ("__new__", "__init_subclass__")
        return tuple(Named(value.declaration) if is_class and isinstance(value, Instance) else value for value in owner)
    if not function.name and (given := _from_callee(resolver, function, position)):
        return given
    return (resolver.evaluate(file, binding.value) if binding.value else ()) + UNKNOWN


def takes_receiver(function: Declaration) -> bool:
    """Whether its first parameter is the value that it is called on."""
    file = function.file
    if not (file.semantics.explicit_self and function.name and function.scope_role in OWNERS):
        return False
    if file.semantics.has_module_paths:
        return any(
            file.spelling(first.pattern).strip().endswith("self")
            for first in file.parameter_bindings(function.node)[:1]
        )
    return b"@staticmethod" not in file.prefix(function)


def _from_callee(resolver: Resolver, function: Declaration, position: int) -> Values:
    """A parameter of a function that is written as an argument is what the callee passes to it."""
    file, start = function.file, function.file.starts[function.node]
    if (opener := expressions.enclosing_call(file.code, start)) is None:
        return ()
    index = len(list(brackets.find_all(file.code, rb",", opener + 1, start)))

    found: list[Values] = []
    for callee in resolver.refer(file, opener, "call"):
        if isinstance(callee, Library) and callee.receiver and callee.name in file.semantics.callbacks:
            is_element = position == 0 or callee.name == "sort"
            found.append(
                members.element(resolver, callee.receiver, file.semantics, by_loop=True) if is_element else UNKNOWN
            )
        elif isinstance(callee, Named) and callee.declaration.role in FUNCTIONS:
            found += [_passed(resolver, value, position) for value in _parameter_type(resolver, callee, index)]
        else:
            found.append(UNKNOWN)
    return union(found)


def _parameter_type(resolver: Resolver, callee: Named, index: int) -> Values:
    function = callee.declaration
    listed = function.file.parameter_bindings(function.node)[takes_receiver(function) :]
    written = listed[index].type if index < len(listed) else None
    return (
        types.declared_type(resolver, function.file, written, types.seen_from(resolver, callee)) if written else UNKNOWN
    )


def _passed(resolver: Resolver, callback: Value, position: int) -> Values:
    if isinstance(callback, Instance) and (file := callback.declaration.file).semantics.implicit_self:
        # An interface with one abstract method.
        inside = file.children.get(callback.declaration.node, ())
        abstract = [file.definition(node) for node in inside if file.roles[node] == "method" and not file.bodies[node]]
        return _parameter_type(resolver, Named(abstract[0], callback), position) if len(abstract) == 1 else UNKNOWN

    is_function = isinstance(callback, Foreign) and callback.name == FUNCTION
    parameters = callback.arguments[:-1] if isinstance(callback, Foreign) and is_function else ()
    return parameters[position] if position < len(parameters) else UNKNOWN
