"""What one use of a name means, and how sure it is that it means a given definition."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from freshdex.languages import markup
from freshdex.languages.base import regex
from freshdex.languages.reading import brackets, expressions
from freshdex.queries.graph import by_name, components, inference, members, names, overloads, types, variables
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, SELF_HOLDERS, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import OPAQUE, UNKNOWN, Instance, Library, Named, Super, Usage, Values, union

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

_KEY = regex(rb"\??\s*:(?!:)")
_KEYWORD_ARGUMENT = regex(rb"=(?![=>])")
_PLAIN_NAME = regex(rb"[\w$.]+")
_MAX_ALIASES = 8


class Use(NamedTuple):
    file: File
    start: int
    end: int
    kind: str  # call, import, use or string

    @property
    def name(self) -> str:
        return self.file.text[self.start : self.end].decode(errors="replace")

    @property
    def has_receiver(self) -> bool:
        return expressions.receiver_end(self.file.code, self.start) is not None


class Meaning(NamedTuple):
    """Its values are alternatives."""

    named: Values  # what the name itself is
    reached: Values = ()  # and so what it leads to: the function in a variable, or a class's constructor
    variable: str = ""  # the one that it leads through, if that may be given another value


@remembered
def of(resolver: Resolver, use: Use) -> Meaning:
    file = use.file
    if file.rules.semantics is None:
        return Meaning(by_name.refer(resolver, file, use.start, use.end))
    if tag := components.tag_name(file, use.start):
        is_whole = markup.pascal_case(use.name) == tag
        named = names.look_up(resolver, file, use.start, tag, "call") if is_whole else (Library(tag),)
        return Meaning(named, _reached(resolver, use, named))
    if imported := _imported(resolver, use):
        return Meaning(imported)
    if use.kind != "call" and is_label(use):
        return Meaning(UNKNOWN)

    usage = _usage(use)
    if usage == "call":
        named = inference.callees(resolver, file, use.end)
    else:
        named = inference.refer(resolver, file, use.end, usage)
    if usage == "value" and not any(isinstance(value, Named) for value in named):
        named = inference.refer(resolver, file, use.end, "any")
    variables_named = (
        found for found in distinct(named) if found.binding and not _is_alias(found) and found.name != "cls"
    )
    return Meaning(named, _reached(resolver, use, named), next((found.name for found in variables_named), ""))


def _usage(use: Use) -> Usage:
    code, semantics = use.file.code, use.file.semantics
    if use.kind == "call":
        if code.startswith(b"!", use.end):
            return "macro" if semantics.has_module_paths else "call"
        is_made = semantics.implicit_self and expressions.follows_new(code, use.end)
        return "type" if is_made or (code[use.start - 1 : use.start] == b"@" and semantics.is_static) else "call"
    if code.startswith(b"::", use.end) and semantics.has_module_paths:
        return "type"
    return "call" if semantics.implicit_self and code.endswith(b"::", 0, use.start) else "value"


def is_label(use: Use) -> bool:
    """Whether it is a keyword argument, or a key of a literal. Those may name a field, but are not looked up."""
    code, semantics = use.file.code, use.file.semantics
    if not code.endswith((b"(", b",", b"{"), 0, brackets.skip_back(code, use.start)):
        return False
    has_keys = not (semantics.has_submodules or semantics.implicit_self)
    return bool(_KEYWORD_ARGUMENT.match(code, use.end) or (has_keys and _KEY.match(code, use.end)))


def _imported(resolver: Resolver, use: Use) -> Values:
    """Nothing if it is in no import, nor in a list of exports."""
    file, name = use.file, use.name
    node = file.last_node(use.start)
    if file.roles[node] not in ("import", "export") or use.start >= file.ends[node]:
        return ()
    listed = [(found, found.imported) for found in file.declarations(node) if found.imported]
    last = [found for found, imported in listed if imported.members[-1:] == (name,)]
    if named := last or [found for found, _ in listed if found.name == name]:
        return names.follow_all(resolver, named, "any") or UNKNOWN

    for found, imported in listed:  # it is on the way to what is imported
        if name in imported.members:
            return names.imported_path(resolver, found, imported.members[: imported.members.index(name) + 1], "type")
    return (Library(name),) if listed else ()


def _reached(resolver: Resolver, use: Use, named: Values) -> Values:
    held: list[Values] = []
    for value in named:
        declaration = value.declaration if isinstance(value, Named) else None
        if declaration and declaration.binding and (use.kind == "call" or _is_alias(declaration)):
            found = variables.contents(resolver, (value,))
            is_member = bool(declaration.path) and isinstance(declaration.path[-1], bytes)  # const {name} = value
            is_named = any(isinstance(other, Named) for other in found)
            # What a wrapped function holds is its wrapper's work, and what a constant holds has no name.
            original = _aliased_variable(resolver, declaration)
            if original and (not is_named or _is_wrapped_function(original)):
                held.append((Named(original),))
            else:
                held.append(found if is_member or is_named else ())
    reached = union(held)
    if use.kind != "call":
        return reached
    return union([reached, *(_constructors(resolver, use, value) for value in (*named, *reached))])


@remembered
def _follow_alias(resolver: Resolver, alias: Declaration) -> Values:
    """One step from an alias to what it stands for, which is not looked into."""
    file, binding = alias.file, alias.binding
    if not (binding and binding.value and _is_alias(alias)):
        return ()
    if len(alias.path) == 1 and isinstance(alias.path[0], bytes):
        name = alias.path[0].decode(errors="replace")
        return union(resolver.member(owner, name, "value", file) for owner in resolver.evaluate(file, binding.value))
    start, end = brackets.strip(file.code, *binding.value)
    return resolver.refer(file, end, "value") if not alias.path and _PLAIN_NAME.fullmatch(file.code, start, end) else ()


def _aliased_variable(resolver: Resolver, alias: Declaration) -> Declaration | None:
    """The variable that an alias leads to, through any others."""
    found = alias
    for _ in range(_MAX_ALIASES):
        following = _follow_alias(resolver, found)
        if len(following) != 1 or not isinstance(following[0], Named):
            break
        found = following[0].declaration
    return found if found is not alias and found.binding else None


def _is_wrapped_function(variable: Declaration) -> bool:
    symbol = variable.file.symbol_of(variable)
    return symbol is not None and symbol.kind in FUNCTIONS


def _is_alias(variable: Declaration) -> bool:
    """Whether it is how a module is imported or exported, as in `const {a} = require("b")` and `export default a`."""
    file, value = variable.file, variable.binding.value if variable.binding else None
    return (
        variable.role in ("export", "key")
        or variable.holder.startswith(("module", "exports"))
        or bool(value and file.code.startswith((b"require(", b"await import("), brackets.strip(file.code, *value)[0]))
    )


def _constructors(resolver: Resolver, use: Use, value: object) -> Values:
    """What runs when a class is called, or `this(...)` or `super(...)` is."""
    file = use.file
    if isinstance(value, Named) and value.declaration.role in TYPES:
        lineage = types.ancestors(resolver, Instance(value.declaration))
    elif isinstance(value, Super) and not file.semantics.explicit_self:
        lineage = types.ancestors(resolver, value.instance)[1:]
    elif isinstance(value, Instance):
        lineage = (value,)
    else:
        return ()

    for ancestor in lineage[: 1 if file.semantics.implicit_self else None]:
        if isinstance(ancestor, Instance):
            owner = ancestor.declaration
            name = owner.name if file.semantics.implicit_self else file.rules.constructor
            if name and (found := members.own_members(resolver, owner, name, "call")):
                return overloads.choose(resolver, file, use.end, tuple(map(Named, found)))
    return ()


def is_same(one: Declaration, other: Declaration) -> bool:
    return one is other or (one.name == other.name and _identity(one) == _identity(other))


def _identity(declaration: Declaration) -> object:
    """Several declarations can be one definition: its overloaded signatures, a getter and a setter, or assignments."""
    file, semantics = declaration.file, declaration.file.rules.semantics
    if not semantics or semantics.has_overloads or semantics.bases_are_embedded:
        return declaration
    if semantics.is_static and declaration.binding:
        return declaration

    scope, holder = declaration.scope, "static" if members.is_static_member(declaration) else declaration.holder
    if holder in SELF_HOLDERS:
        scope, holder = (
            next((one for one in file.scopes_at(declaration.offset) if file.roles[one] in OWNERS), scope),
            "",
        )
    return file, scope, holder, declaration.name


def distinct(values: Values) -> list[Declaration]:
    """The definitions among them. Of a function's several signatures, the last is the one with the body."""
    listed = [value.declaration for value in values if isinstance(value, Named)]
    found: dict[object, Declaration] = {}
    for declaration in listed if len(listed) > 1 else ():
        key = _identity(declaration)
        if key not in found or (declaration.role in FUNCTIONS and not variables.is_property(declaration)):
            found[key] = declaration
    return list(found.values()) or listed


def is_open(values: Values, use: Use) -> bool:
    """Whether it may also mean something that could not be told."""
    return UNKNOWN[0] in values or any(_may_be_ours(value, use) for value in values if isinstance(value, Library))


def _may_be_ours(member: Library, use: Use) -> bool:
    """A library may give back what it was given. A name as common as `get` is taken for its own."""
    semantics = use.file.semantics
    if semantics.is_common(member.last_name):
        return False
    is_held = not semantics.is_static and member.steps > 1 and member.name[0].islower()  # `request.user.name`
    return is_held or member.receiver in OPAQUE
