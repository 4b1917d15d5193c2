"""What an expression stands for. A chain such as `a.b(c).d` is read from its end, one step at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets, expressions
from freshdex.languages.reading.expressions import Step
from freshdex.languages.reading.types import LIST, TUPLE
from freshdex.queries.graph import members, names, overloads, results, types, variables
from freshdex.queries.graph.file import FUNCTIONS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.memo import remembered
from freshdex.queries.graph.values import (
    OPAQUE,
    UNKNOWN,
    Foreign,
    Instance,
    Library,
    Named,
    Super,
    Usage,
    Values,
    container,
    union,
)

if TYPE_CHECKING:
    from freshdex.queries.graph.resolver import Resolver

# These change nothing about which members a value has.
_PREFIX = regex(rb"(?:await|new|mut|move|unsafe)\s+(?![.=])|[&*]")
_EITHER = rb"\?\?|(?<=\s)(?:\|\||or)(?=\s)"
_CAST = regex(rb"\(([\w.]+(?:<[^()]*>)?(?:\[\])*)\)\s*(?=[\w(\"])")
_NUMBER = regex(rb"-?(?:0[xX][\da-fA-F_]+|\d[\d_]*(\.\d*)?([eE][-+]?\d+)?)([lLfFdD]?)")
_MAX_PARTS = 8  # of a tuple, a list or a row of alternatives


@remembered
def evaluate(resolver: Resolver, file: File, span: Span) -> Values:
    code = file.code
    end = brackets.strip(code, *span)[1]
    start = brackets.skip(code, _PREFIX, span[0], end)
    if start >= end:
        return UNKNOWN
    for node in file.nodes_in(span[0], start + 1):
        if file.ends[node] == end and file.roles[node] in ("function", "class"):
            return (Named(file.definition(node)),)

    if file.semantics.has_overloads and (number := _NUMBER.fullmatch(code, start, end)):
        usual = "double" if number[1] or number[2] else "int"
        return (Foreign({b"l": "long", b"f": "float", b"d": "double"}.get(number[3].lower(), usual)),)
    if expressions.chain_start(code, end) <= start or _is_literal(file, start, end):
        return _chain(resolver, file, end)
    return _compound(resolver, file, start, end)


def _is_literal(file: File, start: int, end: int) -> bool:
    """Go's `[]T{...}`, whose type is no chain."""
    return file.semantics.is_static and file.code.startswith(b"[]", start) and file.code[end - 1] == ord("}")


def _compound(resolver: Resolver, file: File, start: int, end: int) -> Values:
    """An expression with an operator or a keyword in it."""
    code, semantics = file.code, file.semantics
    if len(parts := brackets.split(code, start, end)) > 1:
        return (Foreign(TUPLE, tuple(evaluate(resolver, file, part) for part in parts[:_MAX_PARTS])),)
    if code.startswith(b"<-", start):
        return union(members.element(resolver, one, semantics) for one in evaluate(resolver, file, (start + 2, end)))
    if semantics.implicit_self and (cast := _CAST.match(code, start, end)):
        return types.declared_type(resolver, file, cast.span(1), ())
    if branches := _branches(code, start, end):
        found = union(evaluate(resolver, file, branch) for branch in branches[:_MAX_PARTS])
        return found + (UNKNOWN if len(branches) > _MAX_PARTS else ())

    if casts := list(brackets.find_all(code, rb"\s(?:as|satisfies)\s", start, end)):
        before, after = casts[-1]
        keeps_type = code[before + 1] == ord("s") or code[after:end] == b"const"
        return (
            evaluate(resolver, file, (start, before))
            if keeps_type
            else types.declared_type(resolver, file, (after, end), ())
        )
    if code[start] == ord("!") or brackets.find(code, rb"[=!]=|&&|\binstanceof\b", start, end):
        return (Foreign("boolean"),) if semantics.is_static else UNKNOWN
    has_text = brackets.find(code, rb'"\s*[+%]|\+\s*"', start, end)
    return (Foreign("String"),) if has_text else UNKNOWN


def _branches(code: bytes, start: int, end: int) -> list[Span]:
    """The expressions of which this one gives any."""
    if code.startswith((b"if ", b"match "), start):
        return _block_results(code, start, end)
    if (asked := brackets.find(code, rb"\s\?\s", start, end)) and (
        colon := brackets.find(code, rb"\s:\s", asked[1], end)
    ):
        return [(asked[1], colon[0]), (colon[1], end)]
    if (asked := brackets.find(code, rb"\sif\s", start, end)) and (
        other := brackets.find(code, rb"\selse\s", asked[1], end)
    ):
        return [(start, asked[0]), (other[1], end)]
    parts = brackets.split(code, start, end, _EITHER)
    return parts if len(parts) > 1 else []


def _block_results(code: bytes, start: int, end: int) -> list[Span]:
    """Those of Rust's `if` and `match`. A branch that ends in a semicolon or leaves gives nothing."""
    blocks = [brackets.inside(code, opener, end) for opener, _ in brackets.find_all(code, rb"\{", start, end)]
    if code.startswith(b"match ", start) and blocks:
        arrows = brackets.find_all(code, rb"=>\s*", *blocks[-1])
        blocks = [
            brackets.inside(code, arm, end)
            if code.startswith(b"{", arm)
            else (arm, (brackets.find(code, rb",", arm, end) or (end - 1,))[0])
            for _, arm in arrows
        ]
    lasts = [
        brackets.strip(code, max([first, *(cut for _, cut in brackets.find_all(code, rb";", first, last))]), last)
        for first, last in blocks
    ]
    leaves = (b"return", b"continue", b"break", b"panic!", b"unreachable!")
    return [(first, last) for first, last in lasts if first < last and not code.startswith(leaves, first)]


@remembered
def _chain(resolver: Resolver, file: File, end: int) -> Values:
    code, semantics = file.code, file.semantics
    step = expressions.last_step(code, end)
    inner = step.start + 1, end - 1
    match step.kind:
        case "name" if step.operand and code[step.start : end] == b"await":
            return _chain(resolver, file, step.operand)
        case "name":
            return variables.contents(resolver, refer(resolver, file, end, "value"))
        case "call":
            return _call(resolver, file, step, inner)
        case "string":
            is_character = semantics.has_overloads and file.text[step.start] == ord("'")
            return (Foreign("char" if is_character else "String"),)
        case "group" if code[step.start] == ord("("):
            return evaluate(resolver, file, inner)
        case "group" | "assertion":
            return types.declared_type(resolver, file, (brackets.split(code, *inner, rb"\sas\s") or [inner])[0], ())
        case "list":
            return _list(resolver, file, inner)
        case "braces":
            return _braces(resolver, file, step, end)
        case "index" | "unwrap" if step.operand:
            return _inside(resolver, file, step, step.operand, inner)
    return UNKNOWN


def _inside(resolver: Resolver, file: File, step: Step, operand: int, inner: Span) -> Values:
    code, semantics = file.code, file.semantics
    if code[operand - 1] == ord("!") and semantics.has_module_paths:  # vec![...]
        return _list(resolver, file, inner)
    values = _chain(resolver, file, operand)
    if (step.kind == "unwrap" and not semantics.has_module_paths) or brackets.find(code, rb"(?<!:):(?!:)|\.\.", *inner):
        return values
    # A function or a class with type arguments is still itself.
    return union(
        (value,) if isinstance(value, Named) else members.element(resolver, value, semantics) for value in values
    )


def _list(resolver: Resolver, file: File, inner: Span) -> Values:
    if loop := brackets.find(file.code, rb"\sfor\s|;", *inner):
        return container(evaluate(resolver, file, (inner[0], loop[0])))
    parts = brackets.split(file.code, *inner)
    held = union(evaluate(resolver, file, part) for part in parts[:_MAX_PARTS])
    return (Foreign(LIST, (held + UNKNOWN if len(parts) > _MAX_PARTS else held or UNKNOWN,)),)


def _braces(resolver: Resolver, file: File, step: Step, end: int) -> Values:
    node = file.last_node(step.start)
    if file.roles[node] == "object" and file.starts[node] == step.start:
        return (Instance(file.definition(node)),)
    if not file.semantics.is_static:
        return (Foreign("dict"),)
    start = expressions.chain_start(file.code, step.operand or step.start)
    if step.operand is None or file.code[start : step.operand] in (b"unsafe", b"async", b"move", b"else", b"loop"):
        return union(evaluate(resolver, file, last) for last in _block_results(file.code, step.start, end)) or UNKNOWN

    if file.code[start - 1 : start] in (b"]", b"*"):  # a slice or a map of them
        is_slice = file.code.endswith((b"[]", b"[]*"), 0, start)
        return container(types.declared_type(resolver, file, (start, step.operand), ())) if is_slice else UNKNOWN
    found = types.declared_type(resolver, file, (start, step.operand), ())
    return union(
        variables.contents(resolver, (Named(value.declaration),))
        if isinstance(value, Instance) and value.declaration.role == "variant"
        else (value,)
        for value in found
    )


def _call(resolver: Resolver, file: File, step: Step, inner: Span) -> Values:
    code, end = file.code, step.operand or 0
    if code[end - 1] == ord("!") and file.semantics.has_module_paths:
        if code.endswith((b"ready!", b"try!"), 0, end):
            return union(members.element(resolver, value, None) for value in evaluate(resolver, file, inner))
        return (Foreign("String"),) if code.endswith(b"format!", 0, end) else UNKNOWN
    callee = expressions.last_step(code, end)
    name_end = expressions.name_end(code, callee.start) if callee.kind == "name" else end

    if expressions.follows_new(code, end):
        made = types.declared_type(resolver, file, (expressions.chain_start(code, end), end), ())
        if made != UNKNOWN or file.semantics.is_static:
            return made
        held = _chain(resolver, file, end)  # a class in a variable, or a function that is used as one
        return tuple(Instance(value.declaration) if isinstance(value, Named) else UNKNOWN[0] for value in held)
    if callee.operand is None and code[callee.start : end].decode(errors="replace") in file.rules.super_names:
        return refer(resolver, file, end, "value")

    found = callees(resolver, file, name_end) if callee.kind == "name" else _chain(resolver, file, end)
    if file.semantics.implicit_self and any(isinstance(one, Named) and one.declaration.binding for one in found):
        return variables.contents(resolver, found)  # a record's accessor
    arguments = brackets.split(code, *inner)
    return union(
        results.call(resolver, held, file, arguments)
        for value in found
        for held in ((value,) if isinstance(value, Library) else variables.contents(resolver, (value,)))
    )


def callees(resolver: Resolver, file: File, end: int) -> Values:
    """What the name that ends here means as the callee of a call."""
    return overloads.choose(resolver, file, end, refer(resolver, file, end, "call"))


@remembered
def refer(resolver: Resolver, file: File, end: int, usage: Usage) -> Values:
    """What the name that ends here means. A variable is not looked into."""
    code = file.code
    step = expressions.last_step(code, end)
    if step.kind != "name":
        return UNKNOWN
    name = file.spelling((step.start, expressions.name_end(code, step.start)))
    if step.operand is None:
        return _bare(resolver, file, step.start, name, usage)

    owners = receivers(resolver, file, step)
    found = tuple(dict.fromkeys(member for owner in owners for member in resolver.member(owner, name, usage, file)))
    if file.semantics.is_static and UNKNOWN[0] not in owners:
        # Its several types are the bounds of one value, so it is enough that one has the member.
        return tuple(member for member in found if isinstance(member, Named)) or found or UNKNOWN
    return found or UNKNOWN


def receivers(resolver: Resolver, file: File, step: Step) -> Values:
    """What stands before the dot or the colons of a name."""
    end = step.operand or 0
    is_path = file.semantics.has_module_paths and b"::" in file.code[end : step.start]
    if is_path and expressions.last_step(file.code, end).kind == "name":
        return refer(resolver, file, end, "type")
    return _chain(resolver, file, end)


def _bare(resolver: Resolver, file: File, offset: int, name: str, usage: Usage) -> Values:
    rules, semantics = file.rules, file.semantics
    if name in rules.self_names:
        return _this(resolver, file, offset)
    if name in rules.super_names:
        return tuple(Super(value) if isinstance(value, Instance) else value for value in _this(resolver, file, offset))
    if name == semantics.self_type and semantics.has_module_paths:
        owners = types.enclosing_instance(resolver, file, offset)
        return tuple(Named(value.declaration) if isinstance(value, Instance) else value for value in owners)
    if name in semantics.nulls:
        return ()
    if name[:1].isdigit():
        return OPAQUE
    if name in ("true", "false"):
        return (Foreign("boolean"),)
    if usage == "type":
        return names.first_of_path(resolver, file, offset, (name,), usage)
    return names.look_up(resolver, file, offset, name, usage)


def _this(resolver: Resolver, file: File, offset: int) -> Values:
    for definition in (file.definition(scope) for scope in file.scopes_at(offset) if scope != TOP):
        if definition.role in TYPES or (definition.role == "object" and file.semantics.implicit_self):
            return (Instance(definition),)
        if definition.role in FUNCTIONS and not file.semantics.implicit_self and _has_own_this(definition):
            owners = types.owners(resolver, definition) or UNKNOWN  # a plain function's caller chooses
            if members.is_static_member(definition):
                return tuple(Named(one.declaration) if isinstance(one, Instance) else one for one in owners)
            return owners
    return UNKNOWN


def _has_own_this(function: Declaration) -> bool:
    """An arrow function has that of the code around it. The body of `name = function () {}` goes by its name."""
    file, node = function.file, function.node
    if function.scope_role in FUNCTIONS and file.implementation(function.scope) == node:
        return False
    is_arrow = file.code.endswith(b"=>", 0, brackets.skip_back(file.code, file.bodies[node]))
    return not is_arrow or function.scope_role == "class"
