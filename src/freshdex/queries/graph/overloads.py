"""Which of several functions with one name a call means: by the number of its arguments, and then by their types."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freshdex.languages.reading import expressions
from freshdex.languages.reading.types import LIST
from freshdex.queries.graph import types, variables
from freshdex.queries.graph.file import FUNCTIONS, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import OPAQUE, UNKNOWN, Foreign, Instance, Library, Named, Value, Values

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

# How well an argument suits a parameter.
_NO, _UNLIKELY, _PERHAPS, _CONVERTED, _YES = range(5)
_MAX_OVERLOADS = 100
_NUMBERS = ("byte", "short", "char", "int", "long", "float", "double")  # each widens to those after it
_BOXES = dict(
    zip(
        (*_NUMBERS, "boolean"),
        ("Byte", "Short", "Character", "Integer", "Long", "Float", "Double", "Boolean"),
        strict=True,
    )
)
_FINAL_TYPES = frozenset((*_BOXES, *_BOXES.values(), "String", "Class", LIST))  # nothing else is one of these
_BASES = {
    "String": ("CharSequence", "Comparable", "Serializable"),
    "Class": ("Type",),
    **dict.fromkeys(("Byte", "Short", "Integer", "Long", "Float", "Double", "BigDecimal", "BigInteger"), ("Number",)),
}


def choose(resolver: Resolver, file: File, name_end: int, found: Values) -> Values:
    """Those that the call can mean. If its arguments cannot be counted, only what is overridden is dropped."""
    functions = [value for value in found if isinstance(value, Named) and value.declaration.role in FUNCTIONS]
    if not (functions and (file.semantics.has_overloads or file.semantics.has_module_paths)):
        return found
    if len(functions) > _MAX_OVERLOADS:
        return UNKNOWN
    arguments = expressions.arguments(file.code, name_end)
    if file.semantics.has_overloads:
        functions = list(_without_overridden(resolver, tuple(functions)))
        if arguments is not None:
            functions = [function for function in functions if takes(function.declaration, len(arguments))]
        if not functions:
            return (Library(file.spelling((expressions.name_start(file.code, name_end), name_end)), Foreign("Object")),)

    if len(functions) > 1 and arguments:
        functions = _by_types(resolver, functions, [resolver.evaluate(file, span) for span in arguments])
    others = [value for value in found if not (isinstance(value, Named) and value.declaration.role in FUNCTIONS)]
    return (*functions, *others)


def takes(function: Declaration, count: int) -> bool:
    """Whether a function of a static language can be called with this many arguments, besides its receiver."""
    listed = len(function.file.parameter_bindings(function.node)) - variables.takes_receiver(function)
    return count >= listed - 1 if _is_variadic(function) else count == listed


def _is_variadic(function: Declaration) -> bool:
    span = function.file.signature(function.node).parameters
    return bool(span and function.file.code.find(b"...", *span) >= 0)


@remembered
def _parameter_types(resolver: Resolver, function: Named) -> tuple[Values, ...]:
    file, given = function.declaration.file, types.seen_from(resolver, function)
    listed = file.parameter_bindings(function.declaration.node)
    return tuple(types.declared_type(resolver, file, binding.type, given) for binding in listed if binding.type)


def same_parameters(resolver: Resolver, heir: Named, base: Named) -> bool:
    """Whether the first would override the second. A type parameter stands for any type."""
    ours, theirs = _parameter_types(resolver, heir), _parameter_types(resolver, base)
    return len(ours) == len(theirs) and all(
        other == UNKNOWN or list(map(_erased, own)) == list(map(_erased, other))
        for own, other in zip(ours, theirs, strict=True)
    )


def _erased(value: Value) -> object:
    return value.declaration if isinstance(value, Instance) else value.name if isinstance(value, Foreign) else value


@remembered
def _without_overridden(resolver: Resolver, functions: tuple[Named, ...]) -> tuple[Named, ...]:
    """They come in the order of their owners, from the receiver's type to its bases."""
    kept: list[Named] = []
    for function in functions:
        owner = function.declaration.file, function.declaration.scope
        heirs = (other for other in kept if (other.declaration.file, other.declaration.scope) != owner)
        if not any(heir.receiver == function.receiver and same_parameters(resolver, heir, function) for heir in heirs):
            kept.append(function)
    return tuple(kept)


def _by_types(resolver: Resolver, functions: list[Named], arguments: list[Values]) -> list[Named]:
    fits = {function: _fit_all(resolver, arguments, function) for function in functions}
    suitable = [function for function in functions if fits[function] != _NO] or functions
    if _YES in fits.values():
        suitable = [function for function in suitable if fits[function] != _CONVERTED]
    if any(fits[function] >= _CONVERTED and not _takes_anything(resolver, function) for function in suitable):
        # One of a library's types may extend another, but overloads are seldom written for both.
        suitable = [function for function in suitable if fits[function] != _UNLIKELY]

    # One that surely suits rules out those that are less specific.
    sure = [function for function in suitable if fits[function] >= _CONVERTED]
    return [
        function
        for function in suitable
        if not any(other is not function and _is_better(resolver, other, function, arguments) for other in sure)
    ] or suitable


def _takes_anything(resolver: Resolver, function: Named) -> bool:
    declared = (value for values in _parameter_types(resolver, function) for value in values)
    return any(value in UNKNOWN or _erased(value) == "Object" for value in declared)


def _is_better(resolver: Resolver, function: Named, other: Named, arguments: list[Values]) -> bool:
    own = _parameter_types(resolver, function)
    is_exact = [list(map(_erased, values)) for values in own] == [list(map(_erased, values)) for values in arguments]
    return is_exact or _fit_all(resolver, list(own), other) == _YES


def _fit_all(resolver: Resolver, arguments: list[Values], function: Named) -> int:
    parameters, best = list(_parameter_types(resolver, function)), _YES
    if _is_variadic(function.declaration):
        rest = parameters.pop() if parameters else ()  # an array, or any number of what it holds
        held = tuple(
            one for array in rest if isinstance(array, Foreign) for values in array.arguments for one in values
        )
        parameters, best = parameters + [rest + held] * (len(arguments) - len(parameters)), _CONVERTED
    for values, declared in zip(arguments, parameters, strict=False):
        is_primitive = any(isinstance(value, Foreign) and value.name in _BOXES for value in declared)
        of_null = _NO if is_primitive else _YES
        fits = {max((_fit(resolver, value, one) for one in declared), default=_PERHAPS) for value in values} or {
            of_null
        }
        best = min(best, min(fits) if _NO not in fits or len(fits) == 1 else _PERHAPS)
    return best


def _fit(resolver: Resolver, value: Value, declared: Value) -> int:
    name = value.name if isinstance(value, Foreign) else ""
    if declared in UNKNOWN or _erased(declared) == "Object":
        return _CONVERTED if name in _BOXES else _YES
    if isinstance(value, Instance):
        lineage = types.ancestors(resolver, value)
        if _erased(declared) in map(_erased, lineage):
            return _YES
        fits = [_fit(resolver, base, declared) for base in lineage if not isinstance(base, Instance)]
        return max(fits, default=_NO)
    if isinstance(value, Named):  # a lambda
        is_class = isinstance(declared, Instance) and declared.declaration.role != "interface"
        return _NO if is_class or _erased(declared) in _FINAL_TYPES else _PERHAPS
    if not name or value in OPAQUE:
        return _PERHAPS
    return _fit_library_types(name, declared.name) if isinstance(declared, Foreign) else _NO


def _fit_library_types(name: str, declared: str) -> int:
    if name == declared or declared in _BASES.get(name, ()):
        return _YES
    if name in _NUMBERS and declared in _NUMBERS:
        return _YES if declared != "char" and _NUMBERS.index(name) < _NUMBERS.index(declared) else _NO
    if name in _BOXES:
        return _CONVERTED if _fit_library_types(_BOXES[name], declared) == _YES else _NO
    if declared in _BOXES:
        return _CONVERTED if _BOXES[declared] == name else _NO
    return _NO if name in _FINAL_TYPES or declared in _FINAL_TYPES or name == "Object" else _UNLIKELY
