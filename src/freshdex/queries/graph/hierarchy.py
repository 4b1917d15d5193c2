"""Subtypes, and the methods that override or implement another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from freshdex.languages import marks
from freshdex.languages.reading import expressions
from freshdex.queries.graph import aliases, by_name, members, overloads, types
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import UNKNOWN, Foreign, Instance, Named

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_SPELLING = re.compile(r"\w+\.|\s+")  # a package's name and spaces, in which equal types may differ


class Heir(NamedTuple):
    declaration: Declaration  # a type, an anonymous class, an `impl` block or a method
    doubt: str = ""


def heirs(resolver: Resolver, base: Declaration) -> tuple[Heir, ...]:
    """The direct subtypes of a type, or the nearest overrides of a method."""
    return subtypes(resolver, base) if base.role in OWNERS | {"module"} else _overrides(resolver, base)


@remembered
def subtypes(resolver: Resolver, base: Declaration) -> tuple[Heir, ...]:
    semantics = base.file.semantics
    if semantics.bases_are_embedded and base.role != "interface":
        return ()
    found = _declared_subtypes(resolver, base)
    if semantics.bases_are_embedded:  # a struct that embeds an interface is found by its methods, like any other
        found = [heir for heir in found if heir.declaration.role == "interface"]
    declared = {heir.declaration for heir in found}
    found += [heir for heir in _structural_subtypes(resolver, base) if heir.declaration not in declared]
    return tuple(sorted(found, key=lambda heir: (heir.declaration.file.path, heir.declaration.offset)))


def _declared_subtypes(resolver: Resolver, base: Declaration) -> list[Heir]:
    found: dict[Declaration, Heir] = {}
    for file, name in aliases.spellings(resolver, base) if base.name else ():
        for candidate in dict.fromkeys(_naming(file, name)) if resolver.may_resolve(file) else ():
            if candidate is not base and (doubt := _extends(resolver, candidate, base, name)) is not None:
                found.setdefault(candidate, Heir(candidate, doubt))

    file = base.file  # an enum's constants may have bodies
    bodies = (body for constant in file.children.get(base.node, ()) for body in file.children.get(constant, ()))
    return [
        *found.values(),
        *(Heir(one) for one in map(file.definition, bodies) if one.role == "object" and one.scope_role == "variant"),
    ]


def _naming(file: File, name: str) -> Iterator[Declaration]:
    """The types that hold the name, and the anonymous classes that follow it."""
    for start, end in marks.whole_words(file.code, name.encode(), "_"):
        listed = expressions.argument_span(file.code, end) if file.semantics.implicit_self else None
        if listed and file.roles[node := file.last_node(listed[1] + 2)] == "object" and file.starts[node] > end:
            yield file.definition(node)

        scope = next(file.scopes_at(start))
        if file.roles[scope] in OWNERS - {"object", "variant"} or (
            file.roles[scope] == "module" and file.rules.more_bases
        ):
            outer = file.parents[scope]  # in `const A = class extends B {}`, this has the name
            yield file.definition(outer if outer != TOP and file.implementation(outer) == scope else scope)


def _extends(resolver: Resolver, candidate: Declaration, base: Declaration, name: str) -> str | None:
    """None if it does not, and else the reason for doubt, if there is any."""
    file = candidate.file
    if file.rules.semantics is None:
        spans = [span for span in by_name.base_spans(candidate) if file.spelling(span) == name]
        bases = [by_name.refer(resolver, file, *span) for span in spans]
    else:
        spans = [
            span
            for span in types.base_spans(candidate)
            if name in re.findall(r"[\w$]+", file.spelling(span).partition("<")[0].partition("[")[0])
        ]
        bases = [types.declared_type(resolver, file, span, ()) for span in spans]

    for values in bases:
        if any(isinstance(value, Instance | Named) and value.declaration is base for value in values):
            return "" if len(values) == 1 else f"one of {len(values)} types with this name"
    return "its base could not be resolved" if UNKNOWN in bases else None


def _structural_subtypes(resolver: Resolver, interface: Declaration) -> list[Heir]:
    """Go's implicit implementers, and the classes that fit a Python protocol."""
    file, semantics = interface.file, interface.file.semantics
    if not (semantics.bases_are_embedded or _is_protocol(interface)) or not (wanted := _methods(resolver, interface)):
        return []

    rarest = min(wanted, key=lambda method: len(resolver.project.definers(method.name))).name
    methods = (method for other in resolver.project.defining(rarest, file.family) for method in other.named(rarest))
    candidates = list(dict.fromkeys(owner for method in methods for owner in owners(resolver, method)))
    for candidate in candidates if semantics.bases_are_embedded else ():  # it grows, by the types that embed these
        embedders = (heir.declaration for heir in _declared_subtypes(resolver, candidate))
        candidates += [embedder for embedder in embedders if embedder not in candidates]

    doubt = "" if semantics.bases_are_embedded else "it has the protocol's methods"
    if any(isinstance(base, Foreign) for base in types.ancestors(resolver, Instance(interface))):
        doubt = "the methods of a library's interface were not checked"
    return [
        Heir(candidate, doubt)
        for candidate in candidates
        if candidate.role != "interface"
        and not _is_protocol(candidate)
        and _has_methods(resolver, candidate, interface)
        if semantics.bases_are_embedded or not types.inherits(resolver, candidate, interface)
    ]


def _is_protocol(declaration: Declaration) -> bool:
    marker, file = declaration.file.semantics.structural_base, declaration.file
    return bool(marker) and any(marker in file.spelling(span) for span in types.base_spans(declaration))


@remembered
def _methods(resolver: Resolver, interface: Declaration) -> tuple[Declaration, ...]:
    """And its fields, in TypeScript."""
    lineage = (
        base.declaration for base in types.ancestors(resolver, Instance(interface)) if isinstance(base, Instance)
    )
    return tuple(
        member
        for base in lineage
        for node in base.file.children.get(base.node, ())
        if base.file.roles[node] in FUNCTIONS
        or (base.file.roles[node] == "field" and not base.file.semantics.is_static)
        for member in base.file.declarations(node)
    )


def _has_methods(resolver: Resolver, candidate: Declaration, interface: Declaration) -> bool:
    for wanted in _methods(resolver, interface):
        if wanted.file.code.startswith(b"?", wanted.offset + len(wanted.name)):  # it is optional
            continue
        found = resolver.member(Instance(candidate), wanted.name, "call", candidate.file)
        own = [value.declaration for value in found if isinstance(value, Named)]
        if not own or (interface.file.semantics.is_static and _shape(own[0]) != _shape(wanted)):
            return False
    return True


def _shape(method: Declaration) -> list[str] | None:
    """The types of its parameters and results, as they are written."""
    file = method.file
    if method.role not in FUNCTIONS:
        return None
    results = [binding.type for binding in file.result_bindings(method.node)] or [file.signature(method.node).result]
    spans = [*(binding.type for binding in file.parameter_bindings(method.node)), None, *results]
    return [_SPELLING.sub("", file.spelling(span)).replace("interface{}", "any") if span else "" for span in spans]


def owners(resolver: Resolver, member: Declaration) -> list[Declaration]:
    """The types that it is a member of."""
    if member.file.rules.semantics is None:
        named = by_name.definitions(resolver, member.file.family, by_name.owner_name(member))
        around = [found for found in named if found.file is member.file and found.node == member.scope]
        return around or [found for found in named if found.role in TYPES]
    return types.owner_types(resolver, member)


@remembered
def _overrides(resolver: Resolver, method: Declaration) -> tuple[Heir, ...]:
    if method.scope_role == "extension" and method.file.rules.semantics:
        return ()
    found: dict[Declaration, Heir] = {}
    pending = [Heir(owner) for owner in owners(resolver, method)]
    seen = {heir.declaration for heir in pending}
    for parent in pending:  # it grows, by the subtypes that only inherit the method
        for heir in subtypes(resolver, parent.declaration):
            doubt = parent.doubt or heir.doubt
            if own := _own_versions(resolver, heir.declaration, method):
                found |= {override: Heir(override, doubt) for override in own if override is not method}
            elif heir.declaration not in seen:
                seen.add(heir.declaration)
                pending.append(Heir(heir.declaration, doubt))
    return tuple(found.values())


def _own_versions(resolver: Resolver, owner: Declaration, method: Declaration) -> list[Declaration]:
    file, name = owner.file, method.name
    if file.rules.semantics is None:
        named = by_name.definitions(resolver, file.family, name)
        return [found for found in named if owner in owners(resolver, found)]
    if owner.role == "extension":
        return file.declared(owner.node, name)
    if file.semantics.bases_are_embedded:
        promoted = resolver.member(Instance(owner), name, "call", file)
        return [value.declaration for value in promoted if isinstance(value, Named)]

    own = members.own_members(resolver, owner, name, "call" if method.role in FUNCTIONS else "value")
    if file.semantics.has_overloads:
        return [
            found for found in own if overloads.same_parameters(resolver, Named(found), Named(method, Instance(owner)))
        ]
    return list(own[-1:])


def may_dispatch(resolver: Resolver, called: Named, method: Declaration) -> bool:
    """Whether a call that names one method may run this other."""
    base, semantics = called.declaration, method.file.semantics
    if not called.is_virtual or base.name != method.name or method.role not in FUNCTIONS:
        return False
    if method.file.rules.semantics is None:
        return by_name.owner_name(base) in by_name.lineage(resolver, method.file.family, by_name.owner_name(method))[1:]

    declaring = owners(resolver, base)
    if semantics.has_module_paths:
        block = method.file.definition(method.scope) if method.scope_role == "extension" else None
        is_abstract = called.receiver is None or called.receiver.declaration.role == "interface"
        return bool(block and is_abstract) and any(_implements(resolver, block, trait) for trait in declaring if block)

    static_type = called.receiver.declaration if called.receiver else None
    for owner in owners(resolver, method):
        if semantics.bases_are_embedded:
            if base.scope_role == "interface" and owner.role != "interface":
                return _shape(method) == _shape(base) and any(
                    heir.declaration is owner or types.inherits(resolver, heir.declaration, owner)
                    for interface in declaring
                    for heir in subtypes(resolver, interface)
                )
        elif static_type and types.inherits(resolver, owner, static_type):
            inherited = Named(base, Instance(owner))
            return not semantics.has_overloads or overloads.same_parameters(resolver, Named(method), inherited)
        elif any(_is_structural(interface) and _has_methods(resolver, owner, interface) for interface in declaring):
            return True
    return False


def _is_structural(declaration: Declaration) -> bool:
    is_signature = declaration.role == "interface" or declaration.scope_role == "type"
    return (declaration.file.semantics.is_structural and is_signature) or _is_protocol(declaration)


def _implements(resolver: Resolver, block: Declaration, trait: Declaration) -> bool:
    bases = (types.declared_type(resolver, block.file, span, ()) for span in types.base_spans(block))
    return any(isinstance(value, Instance) and value.declaration is trait for values in bases for value in values)
