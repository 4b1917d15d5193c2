"""What a written type stands for, and the types that a type inherits from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import bindings, brackets
from freshdex.languages.reading.types import FUNCTION, LIST, MAP, OBJECT, TUPLE, TYPEOF, UNION, TypeName, read_type
from freshdex.queries.graph import names
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, SELF_HOLDERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import UNKNOWN, Foreign, Instance, Library, Named, Package, Value, Values, union

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

# The value of each type parameter, by its name. `SELF` stands for the receiver.
Substitution = tuple[tuple[str, Values], ...]
SELF = ""
_MAX_ANCESTORS = 100
_TYPE_VARIABLE = regex(rb"\s*(?:\w+\.)?TypeVar\(")


@remembered
def declared_type(resolver: Resolver, file: File, span: Span, given: Substitution) -> Values:
    """The values of the type that is written there."""
    return _values(resolver, file, read_type(file.code, file.text, span), dict(given))


def _values(resolver: Resolver, file: File, written: TypeName | None, given: Mapping[str, Values]) -> Values:
    if written is None:
        return UNKNOWN
    semantics, first, last = file.semantics, written.parts[0], written.parts[-1]
    if first == TYPEOF:
        named = written.arguments[0]
        return resolver.contents(_named(resolver, file, named, is_value=True)) if named else UNKNOWN
    if first == OBJECT:
        node = file.last_node(written.offset)
        return (Instance(file.definition(node)),) if file.roles[node] == "object" else UNKNOWN

    if (
        semantics.has_globals
        and written.arguments
        and file.code.startswith(b"[", written.offset + len(".".join(written.parts)))
    ):
        return _indexed(resolver, file, written, given)

    arguments = tuple(_values(resolver, file, argument, given) for argument in written.arguments)
    if first == UNION:
        return union(arguments)
    if first in (LIST, TUPLE, MAP, FUNCTION):
        return (Foreign(first, arguments),)
    if len(written.parts) == 1 and first in given:
        return given[first]
    if last == semantics.self_type:
        return given.get(SELF) or enclosing_instance(resolver, file, written.offset)
    if last in semantics.nulls:
        return ()
    if last in semantics.any_types:
        return UNKNOWN

    found = _named(resolver, file, written)
    return union(instantiate(resolver, file, value, arguments, given) for value in found) if found else UNKNOWN


def _indexed(resolver: Resolver, file: File, written: TypeName, given: Mapping[str, Values]) -> Values:
    """TypeScript's `Type["member"]`."""
    key, owners = written.arguments[0], _values(resolver, file, written._replace(arguments=()), given)
    found = union(resolver.member(owner, key.parts[0], "value", file) for owner in owners) if key else ()
    return resolver.contents(found) or UNKNOWN


def _named(resolver: Resolver, file: File, written: TypeName, *, is_value: bool = False) -> Values:
    if written.parts[0] == file.semantics.self_type:
        first = enclosing_instance(resolver, file, written.offset)
    else:
        first = names.first_of_path(resolver, file, written.offset, written.parts, "value" if is_value else "type")
    return names.follow_path(resolver, file, first, written.parts[1:], "value" if is_value else "type")


def instantiate(
    resolver: Resolver, file: File, value: Value, arguments: tuple[Values, ...], given: Mapping[str, Values]
) -> Values:
    """From a type to its values."""
    if isinstance(value, Package):  # such as `int`
        return (Foreign(value.name),)
    if isinstance(value, Library):
        return _of_library(resolver, file, value.last_name, arguments) if value.receiver is None else UNKNOWN
    if not isinstance(value, Named):
        return UNKNOWN

    declaration = value.declaration
    if declaration.role == "type_parameter":
        return bounds(resolver, declaration)
    if variable := type_variable(declaration):
        bound = brackets.find(declaration.file.code, rb"\bbound=", *variable)
        return declared_type(resolver, declaration.file, (bound[1], variable[1]), ()) if bound else UNKNOWN
    if aliased := _aliased(declaration):
        return declared_type(resolver, declaration.file, aliased, substitution(Instance(declaration, arguments)))
    if declaration.role in ("export", "key", "assignment"):  # as in `export default A`
        held = (found for found in resolver.contents((value,)) if isinstance(found, Named))
        return union(instantiate(resolver, file, found, arguments, given) for found in held) or UNKNOWN
    if declaration.role == "type" and declaration.scope_role == "interface":
        return UNKNOWN  # each implementation says what it is
    if declaration.role in OWNERS or declaration.role in FUNCTIONS:
        return (Instance(declaration, arguments),)
    return UNKNOWN


def _of_library(resolver: Resolver, file: File, name: str, arguments: tuple[Values, ...]) -> Values:
    match file.semantics.generic_types.get(name) if arguments else None:
        case "union":
            return union(arguments)
        case "same":
            return arguments[0]
        case "class":
            return tuple(
                Named(value.declaration) if isinstance(value, Instance) else UNKNOWN[0] for value in arguments[0]
            )
        case "result":
            from_call = (resolver.call(value, file) for value in arguments[0])
            return union(from_call)
    return (Foreign(name, arguments),)


def associated(resolver: Resolver, instance: Instance, alias: Declaration) -> Values:
    """What `type Target = T`, in an `impl` block of its type, is for this instance."""
    span, file = _aliased(alias), alias.file
    return (
        declared_type(resolver, file, span, substitution(instance, file.definition(alias.scope))) if span else UNKNOWN
    )


def type_variable(declaration: Declaration) -> Span | None:
    """The arguments in Python's `T = TypeVar(...)`."""
    code, value = declaration.file.code, declaration.binding.value if declaration.binding else None
    found = _TYPE_VARIABLE.match(code, *value) if value else None
    return brackets.inside(code, found.end() - 1, len(code)) if found else None


def _aliased(declaration: Declaration) -> Span | None:
    """The type that `type A = B`, or Python's `A = B`, gives another name to."""
    file, node = declaration.file, declaration.node
    if declaration.role == "type":
        equals = brackets.find(file.code, bindings.EQUALS, declaration.offset, file.ends[node])
        return (equals[1], file.ends[node] - file.code.endswith(b";", 0, file.ends[node])) if equals else None
    value = declaration.binding.value if declaration.binding and declaration.role == "local" else None
    return value if value and not declaration.path and file.code[value[1] - 1] != ord(")") else None


@remembered
def bounds(resolver: Resolver, parameter: Declaration) -> Values:
    file = parameter.file
    same = [found.binding for found in file.declared(parameter.scope, parameter.name) if found.role == parameter.role]
    spans = [binding.type for binding in same if binding and binding.type and file.spelling(binding.type).strip()]
    return union(declared_type(resolver, file, span, ()) for span in spans) or UNKNOWN


def type_parameters(declaration: Declaration) -> list[str]:
    file, node = declaration.file, declaration.node
    if declaration.role == "extension":  # in `impl<B, A> Pair<A, B>`, the order is that after the type
        written = read_type(file.code, file.text, file.name_span(node) or (0, 0))
        return [argument.parts[0] if argument else "?" for argument in written.arguments] if written else []
    if declaration.binding or declaration.role == "object":
        return []
    listed = [file.spelling(binding.pattern) for binding in file.signature(node).type_parameters]
    if not listed and declaration.role == "class" and file.semantics.empty_bases:  # class A(Generic[T])
        generic = (read_type(file.code, file.text, span) for span in base_spans(declaration))
        arguments = (base.arguments for base in generic if base and base.parts[-1] in file.semantics.empty_bases)
        return [argument.parts[0] for argument in next(arguments, ()) if argument]
    return listed


def substitution(instance: Instance, owner: Declaration | None = None) -> Substitution:
    if not instance.arguments:
        return ()
    pairs = zip(type_parameters(owner or instance.declaration), instance.arguments, strict=False)
    return tuple((name, values) for name, values in pairs if values != UNKNOWN)


def seen_from(resolver: Resolver, named: Named) -> Substitution:
    """What the type parameters in a member's declaration are, for its receiver."""
    if named.receiver is None:
        return ()
    file, scope = named.declaration.file, named.declaration.scope
    given: Substitution = ((SELF, (named.receiver,)),)
    if file.roles[scope] == "extension":
        return given + substitution(named.receiver, file.definition(scope))
    if file.semantics.bases_are_embedded and named.declaration.scope == TOP:  # its receiver names them
        is_own = named.receiver.declaration in owner_types(resolver, named.declaration)
        return given + (substitution(named.receiver, named.declaration) if is_own else ())
    for ancestor in lineage(resolver, named.receiver):
        owner = ancestor.declaration if isinstance(ancestor, Instance) else None
        if (
            isinstance(ancestor, Instance)
            and owner
            and owner.file is file
            and owner.node in file.scopes_at(named.declaration.offset)
        ):
            return given + substitution(ancestor)
    return given


def enclosing_instance(resolver: Resolver, file: File, offset: int) -> Values:
    """What `Self` is."""
    owners = (scope for scope in file.scopes_at(offset) if file.roles[scope] in OWNERS - {"type", "variant"})
    owner = next(owners, None)
    return UNKNOWN if owner is None else instance_of(resolver, file.definition(owner))


def instance_of(resolver: Resolver, owner: Declaration) -> Values:
    name = owner.file.name_span(owner.node)
    return declared_type(resolver, owner.file, name, ()) if owner.role == "extension" and name else (Instance(owner),)


@remembered
def owners(resolver: Resolver, member: Declaration) -> Values:
    """The type that a method or a field belongs to. Nothing if it is no member."""
    file = member.file
    if member.role in FUNCTIONS and file.semantics.bases_are_embedded:
        receiver = file.signature(member.node).receiver
        if receiver and receiver.type:
            return declared_type(resolver, file, receiver.type, ())
    if member.holder in SELF_HOLDERS:
        return enclosing_instance(resolver, file, member.offset)
    if member.holder and member.holder not in ("exports", "module", "module.exports"):
        holder = names.look_up(resolver, file, member.offset, member.holder.removesuffix(".prototype"), "value")
        return tuple(Instance(value.declaration) for value in holder if isinstance(value, Named)) or UNKNOWN
    return instance_of(resolver, file.definition(member.scope)) if member.scope_role in OWNERS else ()


def owner_types(resolver: Resolver, member: Declaration) -> list[Declaration]:
    return [value.declaration for value in owners(resolver, member) if isinstance(value, Instance)]


# Inheritance.


def base_spans(declaration: Declaration) -> list[Span]:
    file, node = declaration.file, declaration.node
    if declaration.binding or declaration.role not in OWNERS:
        return []
    if file.semantics.bases_are_embedded:
        fields = (found for child in file.children.get(node, ()) for found in file.declarations(child))
        listed = (field.binding for field in fields if field.binding)
        return [binding.type for binding in listed if binding.type and binding.type[0] <= binding.pattern[0]]
    if declaration.role in ("type", "variant") or (declaration.role == "object" and not file.semantics.implicit_self):
        return []
    inner = file.implementation(node)
    return file.semantics.read_bases(file.code, file.starts[inner], file.name_span(inner), file.head_end(inner))


def underlying(resolver: Resolver, instance: Instance) -> Values:
    """The `B` of Go's `type A B`."""
    declaration, file = instance.declaration, instance.declaration.file
    if declaration.role != "type":
        return ()
    return declared_type(resolver, file, (declaration.offset + len(declaration.name), file.ends[declaration.node]), ())


@remembered
def extensions(resolver: Resolver, declaration: Declaration) -> tuple[Declaration, ...]:
    """The `impl` blocks of a type."""
    if not declaration.file.semantics.has_module_paths or declaration.role not in TYPES:
        return ()
    return tuple(
        block
        for file in resolver.project.holding(declaration.name, declaration.file.family)
        for block in file.named(declaration.name)
        if block.role == "extension" and extends(resolver, block, declaration)
    )


def extends(resolver: Resolver, block: Declaration, declaration: Declaration) -> bool:
    return any(
        isinstance(found, Instance) and found.declaration is declaration for found in instance_of(resolver, block)
    )


def bases(resolver: Resolver, instance: Instance) -> Iterator[Value]:
    declaration = instance.declaration
    if declaration.role == "object" and declaration.scope_role == "variant":  # an enum's constant with a body
        yield Instance(declaration.file.definition(declaration.file.parents[declaration.scope]))
        return
    for block in (declaration, *extensions(resolver, declaration)):
        file = block.file
        for span in base_spans(block):
            # A base may be computed, as in `extends mixin(A)`.
            is_call = file.code[brackets.skip_back(file.code, span[1]) - 1] == ord(")")
            for base in UNKNOWN if is_call else declared_type(resolver, file, span, substitution(instance, block)):
                if not (isinstance(base, Foreign) and base.name in file.semantics.empty_bases):
                    yield base


@remembered
def ancestors(resolver: Resolver, instance: Instance) -> Values:
    """Itself, and then its bases in the order in which members are looked for: a shared base after all its heirs."""
    listed: list[Value] = [instance]
    for base in bases(resolver, instance):
        listed += ancestors(resolver, base) if isinstance(base, Instance) else [base]
    return tuple(dict.fromkeys([instance, *list(dict.fromkeys(reversed(listed)))[::-1]]))[:_MAX_ANCESTORS]


def lineage(resolver: Resolver, instance: Instance) -> Iterator[Value]:
    """The same, but its bases are not looked up unless they are needed."""
    yield instance
    yield from ancestors(resolver, instance)[1:]


def inherits(resolver: Resolver, heir: Declaration, ancestor: Declaration) -> bool:
    found = ancestors(resolver, Instance(heir))
    return any(isinstance(value, Instance) and value.declaration is ancestor for value in found)
