"""What `value.name` means, and what a container holds."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from operator import attrgetter
from typing import TYPE_CHECKING

from freshdex.languages import LANGUAGES
from freshdex.languages.base import regex
from freshdex.languages.reading import brackets
from freshdex.languages.reading.types import FUNCTION, MAP, TUPLE
from freshdex.languages.semantics import Semantics
from freshdex.queries.graph import names, types
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, SELF_HOLDERS, TOP, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import (
    OPAQUE,
    UNKNOWN,
    Foreign,
    Instance,
    Library,
    Module,
    Named,
    Package,
    Super,
    Usage,
    Value,
    Values,
    union,
)

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_MAKES_FIELD = regex(rb"(?:public|private|protected|readonly)\s+\Z")
_VISIBILITY = regex(rb"pub\b\(?|#\[")


@remembered
def member(resolver: Resolver, value: Value, name: str, usage: Usage, language: str) -> Values:
    """Nothing if the value is known to have no such member."""
    semantics = LANGUAGES[language].semantics
    if semantics is None:
        return UNKNOWN
    match value:
        case Instance():
            return _of_instance(resolver, value, name, usage, is_virtual=True)
        case Super(instance):
            return _of_instance(resolver, instance, name, usage, only_bases=True)
        case Foreign() if semantics.has_module_paths and usage == "call":
            found = _of_foreign(resolver, value, name, usage, language, semantics)
            is_inner = any(isinstance(other, Named) for other in found)
            return found if is_inner else _from_own_trait(resolver, value, name, language, semantics) or found
        case Foreign():
            return _of_foreign(resolver, value, name, usage, language, semantics)
        case Library() if name == "class" and semantics.implicit_self:
            return (Foreign("Class", ((Foreign(value.last_name),),)),)
        case Package() if name == "class":  # of a primitive type
            return (Foreign("Class"),)
        case Library():
            return (Library(f"{value.last_name}.{name}", None, value.steps + 1),)
        case Package():
            found = names.in_module(resolver, value, name, "type")
            inner = Package(f"{value.name}.{name}".lstrip("."), value.importer)
            return found or (Library(name) if name[:1].isupper() or usage == "call" else inner,)
        case Module():
            return _of_module(resolver, value, name, usage)
        case Named():
            return _of_definition(resolver, value, name, usage, language)
    return UNKNOWN


def _of_module(resolver: Resolver, module: Module, name: str, usage: Usage) -> Values:
    if name == "super" and module.paths and (file := resolver.project.file(module.paths[0])):
        return names.relative_module(resolver, file, len(file.text), name)
    found = names.in_module(resolver, module, name, usage)
    return found or ((module,) if name == "default" and module.paths else ())


def _of_definition(resolver: Resolver, named: Named, name: str, usage: Usage, language: str) -> Values:
    """A member of a class itself, or of an inline module."""
    declaration, file = named.declaration, named.declaration.file
    if declaration.role == "module":
        is_parent = name == "super" and file.semantics.has_module_paths
        if is_parent:
            return names.relative_module(resolver, file, file.bodies[declaration.node], name)
        return names.in_module(resolver, named, name, usage)
    if name == "class" and file.semantics.implicit_self:
        return (Foreign("Class", ((Instance(declaration),),)),)
    if name in ("prototype", *file.rules.self_names):
        return (Instance(declaration),)

    found: list[Values] = []
    for value in types.instantiate(resolver, file, named, (), {}):
        if isinstance(value, Instance):
            wanted = "any" if usage == "value" and file.semantics.has_module_paths else usage
            is_virtual = value.declaration.role == "interface"
            inherited = _of_instance(resolver, value, name, wanted, is_virtual=is_virtual)
            container = file.semantics.class_members.get(name)
            is_added = container and not any(isinstance(other, Named) for other in inherited)
            found.append((Foreign(container, ((value,),)),) if container and is_added else inherited)
        else:
            found.append(member(resolver, value, name, usage, language))
    return union(found)


def _of_instance(
    resolver: Resolver,
    instance: Instance,
    name: str,
    usage: Usage,
    *,
    is_virtual: bool = False,
    only_bases: bool = False,
) -> Values:
    file = instance.declaration.file
    semantics = file.semantics
    if name.isdigit():
        return positional(resolver, instance, int(name))

    found: list[Declaration] = []
    for ancestor in islice(types.lineage(resolver, instance), only_bases, None):
        if isinstance(ancestor, Instance):
            found += own_members(resolver, ancestor.declaration, name, usage)
            if found and not (semantics.has_overloads and usage == "call") and not _only_assigned(found):
                break
    if found:
        # In JavaScript, a class and its instances may each have a member of one name.
        is_class = not (is_virtual or only_bases)
        found = [one for one in found if is_static_member(one) == is_class] or found
        imported = names.follow_all(resolver, [declaration for declaration in found if declaration.imported], usage)
        return imported or tuple(Named(declaration, instance, is_virtual) for declaration in found)

    lineage = types.ancestors(resolver, instance)
    if found_elsewhere := _indirect(resolver, instance, name, usage, lineage):
        return found_elsewhere
    if UNKNOWN[0] in lineage:
        return UNKNOWN
    has_library_base = any(isinstance(ancestor, Foreign) for ancestor in lineage)
    if semantics.is_common(name) if semantics.has_module_paths else has_library_base or semantics.implicit_self:
        return (Library(name, instance),)
    return ()


def is_static_member(declaration: Declaration) -> bool:
    file = declaration.file
    return file.semantics.has_globals and b"static " in file.code[file.starts[declaration.node] : declaration.offset]


def _only_assigned(found: list[Declaration]) -> bool:
    """A base class may say more about a field than `self.name = value` does."""
    return all(declaration.holder and declaration.binding and not declaration.binding.type for declaration in found)


def _indirect(resolver: Resolver, instance: Instance, name: str, usage: Usage, lineage: Values) -> Values:
    """The members that a type has by pointing to another, by being defined as another, or by a blanket `impl`."""
    file = instance.declaration.file
    if file.semantics.deref is None:
        inner = types.underlying(resolver, instance) if usage != "call" else ()
        return union(member(resolver, value, name, usage, file.language) for value in inner)

    if usage == "call" and (found := _from_blanket(resolver, instance, name, lineage)):
        return found
    targets = own_members(resolver, instance.declaration, file.semantics.deref[1], "type")
    inner = union(types.associated(resolver, instance, target) for target in targets)
    found = union(member(resolver, value, name, usage, file.language) for value in inner)
    return () if name == "clone" else found


def _from_blanket(resolver: Resolver, instance: Instance, name: str, lineage: Values) -> Values:
    """The methods of each `trait Ext` with an `impl<T: Base> Ext for T`, if the type has that base."""
    traits = {value.declaration if isinstance(value, Instance) else getattr(value, "name", "") for value in lineage}
    return tuple(
        Named(method, instance)
        for file in resolver.project.defining(name, instance.declaration.file.family)
        for method in file.named(name)
        if method.scope_role == "interface"
        and any(needed <= traits for needed in _blanket_bounds(resolver, file.definition(method.scope)))
    )


@remembered
def _blanket_bounds(resolver: Resolver, trait: Declaration) -> tuple[set[Declaration | str], ...]:
    file, found = trait.file, []
    for block in (file.definition(node) for node, role in enumerate(file.roles) if role == "extension"):
        implements = any(file.spelling(span).strip().startswith(trait.name) for span in types.base_spans(block))
        if implements and file.declared(block.node, block.name):
            bounds = types.instance_of(resolver, block)
            needed: set[Declaration | str] = {value.declaration for value in bounds if isinstance(value, Instance)}
            needed = needed or {value.name for value in bounds if isinstance(value, Foreign)}
            found.append(needed - {"Sized"})
    return tuple(needed for needed in found if needed)


@remembered
def own_members(resolver: Resolver, owner: Declaration, name: str, usage: Usage) -> tuple[Declaration, ...]:
    """Those that it does not inherit."""
    file = owner.file
    semantics, node = file.semantics, owner.node if owner.binding else file.implementation(owner.node)
    found = list(file.declared(node, name)) if owner.role in OWNERS else []
    if semantics.has_module_paths:
        blocks = _blocks_with(resolver, owner, name, usage)
        inherent = [block for block in blocks if block.file.declared(block.node, name) and not types.base_spans(block)]
        found += [declared for block in inherent or blocks for declared in block.file.declared(block.node, name)]
        found = [other for other in found if usage != "call" or other.role != "field"]
    elif semantics.has_extensions and not found:
        found = _methods_beside(resolver, owner, name)
    elif not semantics.is_static:
        found += _attached_to(resolver, owner, name)
        found = found or _from_constructor(owner, name)

    is_constructor = semantics.implicit_self and name == owner.name and usage != "call"
    found = [other for other in found if other.scope == TOP or names.fits(other, usage)]
    return () if is_constructor else tuple(other for other in found if other.role != "type_parameter")


def _blocks_with(resolver: Resolver, owner: Declaration, name: str, usage: Usage) -> Sequence[Declaration]:
    """The `impl` blocks of a type that may hold a name. A method is found sooner by its own name than by its type's."""
    if usage != "call":
        return types.extensions(resolver, owner) if usage != "value" else ()
    methods = (method for file in resolver.project.defining(name, owner.file.family) for method in file.named(name))
    blocks = dict.fromkeys(
        method.file.definition(method.scope) for method in methods if method.scope_role == "extension"
    )
    return [block for block in blocks if owner.name in block.name and types.extends(resolver, block, owner)]


def _attached_to(resolver: Resolver, owner: Declaration, name: str) -> list[Declaration]:
    """By `self.name = value` inside it, or by `Owner.name = value` beside it."""
    file, node = owner.file, owner.node
    attached = file.attached(name)
    first, last = (bisect_left(attached, end, key=attrgetter("offset")) for end in (file.starts[node], file.ends[node]))
    inside = [one for one in attached[first:last] if one.holder in SELF_HOLDERS and _is_directly_in(one, owner)]
    beside = (
        one for one in _by_class_name(resolver, file, name) if one.holder.removesuffix(".prototype") == owner.name
    )
    return inside + [one for one in beside if owner.scope in file.scopes_at(one.offset)]


@remembered
def _by_class_name(resolver: Resolver, file: File, name: str) -> tuple[Declaration, ...]:
    return tuple(one for one in file.attached(name) if one.holder not in SELF_HOLDERS)


def _is_directly_in(declaration: Declaration, owner: Declaration) -> bool:
    file = declaration.file
    scopes = (
        scope for scope in file.scopes_at(declaration.offset) if file.roles[scope] == "class" or scope == owner.node
    )
    return next(scopes, None) in (owner.node, file.implementation(owner.node))


def _from_constructor(owner: Declaration, name: str) -> list[Declaration]:
    """TypeScript's `constructor(private name: Type)`."""
    file = owner.file
    return [
        parameter
        for constructor in (file.declared(owner.node, "constructor") if owner.role == "class" else ())
        for parameter in file.declared(constructor.node, name)
        if _MAKES_FIELD.search(file.code, max(parameter.offset - 12, 0), parameter.offset)
    ]


def _methods_beside(resolver: Resolver, owner: Declaration, name: str) -> list[Declaration]:
    """Go's, which may be in any file of the type's package."""
    project, folder = resolver.project, owner.file.path.rpartition("/")[0]
    return [
        method
        for file in project.load(
            record for record in project.definers(name) if record.path.rpartition("/")[0] == folder
        )
        for method in file.named(name)
        if method.role in FUNCTIONS
        and (receiver := file.signature(method.node).receiver)
        and receiver.type
        and file.spelling(receiver.type).strip(" *").partition("[")[0] == owner.name
        and file.package == owner.file.package
    ]


def _of_foreign(
    resolver: Resolver, value: Foreign, name: str, usage: Usage, language: str, semantics: Semantics
) -> Values:
    if value.name == TUPLE and name.isdigit():
        return positional(resolver, value, int(name))
    if not (semantics.deref and value.arguments) or value.name in (TUPLE, FUNCTION):
        return (Library(name, value),)

    # Any of a library's types may be a pointer. One that is not has no member with a name of the repository's.
    is_pointer = value.name in semantics.pointers
    if (is_pointer and name != "clone") or not semantics.is_common(name):
        inner = union(
            member(resolver, held, name, usage, language) for held in value.arguments[-1 if is_pointer else 0]
        )
        if is_pointer and not inner and not semantics.is_common(name):
            return UNKNOWN
        if inner and (is_pointer or not any(isinstance(found, Library) for found in inner)):
            return inner
    return (Library(name, value),)


def _from_own_trait(resolver: Resolver, value: Foreign, name: str, language: str, semantics: Semantics) -> Values:
    """The repository may implement a trait for a library's type, or for all types."""
    methods = [method for file in resolver.project.defining(name, language) for method in file.named(name)]
    implemented = (
        Named(method)
        for method in methods
        if method.scope_role == "extension"
        and not method.file.declared(method.scope, method.file.definition(method.scope).name)
        if any(isinstance(owner, Foreign) and owner.name == value.name for owner in types.owners(resolver, method))
    )
    in_trait = not semantics.is_common(name) and any(method.scope_role == "interface" for method in methods)
    return tuple(implemented) or (UNKNOWN if in_trait else ())


def positional(resolver: Resolver, value: Value, position: int) -> Values:
    """A part of a tuple, of a tuple struct or of a variant."""
    if isinstance(value, Foreign) and value.name in (TUPLE, "tuple", "Tuple"):
        return value.arguments[position] if position < len(value.arguments) else UNKNOWN
    if not (isinstance(value, Instance) and value.declaration.file.semantics.has_module_paths):
        return element(resolver, value, None)

    file = value.declaration.file
    listed = file.signature(value.declaration.node).parameters if value.declaration.role in OWNERS else None
    parts = brackets.split(file.code, *listed) if listed else []
    if position >= len(parts):
        return UNKNOWN
    start, end = parts[position]
    is_variant = value.declaration.role == "variant"
    given = types.substitution(value, file.definition(value.declaration.scope) if is_variant else None)
    return types.declared_type(resolver, file, (brackets.skip(file.code, _VISIBILITY, start, end), end), given)


def element(resolver: Resolver, value: Value, semantics: Semantics | None, *, by_loop: bool = False) -> Values:
    """What indexing or unwrapping a value gives, or else a loop over it."""
    if isinstance(value, Instance) and value.declaration.file.semantics.has_module_paths:
        trait, name = (b"Iterator", "Item") if by_loop else (b"Index", "Output")
        named = own_members(resolver, value.declaration, name, "type")
        associated = [
            one for one in named if trait in one.file.code[one.file.starts[one.scope] : one.file.bodies[one.scope]]
        ]
        return union(types.associated(resolver, value, one) for one in associated) or UNKNOWN
    if isinstance(value, Instance):
        lineage = types.underlying(resolver, value) or types.ancestors(resolver, value)
        held = [base for base in lineage if isinstance(base, Foreign) and base.arguments and base.name[:4] != "From"]
        return element(resolver, held[0], semantics, by_loop=by_loop) if len(held) == 1 else UNKNOWN
    if not isinstance(value, Foreign) or not value.arguments:
        return OPAQUE if value == OPAQUE[0] else UNKNOWN

    if value.name in (TUPLE, "tuple", "Tuple"):
        return union(values for values in value.arguments if values != UNKNOWN or value.name == TUPLE) or UNKNOWN
    if semantics and value.name in semantics.pointers and by_loop:
        return union(element(resolver, held, semantics, by_loop=True) for held in value.arguments[-1])
    if semantics and value.name in semantics.mappings and by_loop:
        return value.arguments[0] if semantics.has_submodules else (Foreign(TUPLE, value.arguments),)
    is_mapping = value.name == MAP or (semantics and value.name in semantics.mappings)
    return value.arguments[min(len(value.arguments) - 1, 1) if is_mapping else 0]
