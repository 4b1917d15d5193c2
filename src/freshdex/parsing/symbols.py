"""A query's definitions as symbols: each one's name, scope and kind."""

from __future__ import annotations

import re
from operator import itemgetter

from tree_sitter import Node

from freshdex.core.records import Symbol
from freshdex.parsing.wording import Wording

MAX_NAME = 300  # also bounds a scope, which would otherwise grow with the square of the nesting

_TYPES = frozenset(("class", "interface", "struct", "enum", "extension"))
_VALUES = frozenset(("constant", "variable", "property", "declaration"))
_FUNCTIONS = frozenset(("function", "method", "clause"))
ROLES = _TYPES | _VALUES | _FUNCTIONS | {"type", "module", "namespace", "macro"}

Captures = dict[str, list[Node]]
Definition = tuple[int, int, int, str, Node, Captures]  # start, negated end and pattern, to sort by; role; node

_QUALIFIER = re.compile(r"::|[.:\\]")
_NOT_NAME = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|&(?:'\w+ )?|\b(?:dyn|mut) |[*()\"]")
_OPERATOR = re.compile(r"\boperator\b")
_NOT_OWNERS = ("", "self", "this", "prototype", "module", "exports")
_MACRO_CALL = re.compile(rb"\( ?(?:(\w{1,99}),\s{0,40})?(\w{1,99})\)")


def collect(source: bytes, definitions: list[Definition], wording: Wording) -> tuple[list[Symbol], list[int]]:
    """The symbols, by line, and where their names end. Scopes come from the nesting of byte ranges."""
    symbols: list[Symbol] = []
    named: set[int] = set()
    clauses: dict[str, int] = {}  # for each scope, the place in symbols of its latest function
    everything = len(source) + 1
    scopes = [(everything, "", "", False)]  # end, qualified name, role, and whether its values are local
    previous = None
    definitions.sort(key=itemgetter(0, 1, 2))
    for start, negated_end, _, role, node, captures in definitions:
        end = -negated_end
        while scopes[-1][0] <= start:
            scopes.pop()
        if node != previous:  # one declaration may have several names
            around, previous = scopes[-1], node
        _, scope, outer, local = around
        if local and role in _VALUES:
            continue
        body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
        if body is None and role in _TYPES and node.type.endswith("_specifier"):
            continue  # "struct stat" alone only names a type
        label = captures["name"][0] if "name" in captures else node.child_by_field_name("name")
        prototype = False
        if label is None:
            label, is_function = _declarator(node)
            if role == "declaration":
                role, prototype = "function" if is_function else "variable", is_function
        if label is None:
            if role == "function":
                scopes.append((end, scope, role, True))
            continue
        name_start, name_end = label.byte_range
        if name_end in named:  # an earlier pattern took it
            continue
        name, owner = source[name_start:name_end][:MAX_NAME].decode(errors="ignore"), ""
        if name == "operator" and not label.is_named:  # the keyword, and then the rest of the name
            name = _split(source[name_start : name_start + MAX_NAME].decode(errors="ignore"))[1]
        elif not name.isidentifier():
            owner, name = _split(name)
        elif name_start == start and name.isupper() and role == "function":  # TEST(Suite, Case), and its like
            if prototype:
                continue
            if call := _MACRO_CALL.match(source, name_end):
                owner, name, name_end = (call[1] or b"").decode(), call[2].decode(), call.end(2)
        if "owner" in captures:
            owner = _split(text(source, captures["owner"][0], MAX_NAME))[1]
        if owner:
            scope = _join(scope, owner)

        if role == "namespace" and body is None:  # "namespace A;" holds what follows, up to the next
            scopes[:] = [(everything, _join(owner, name), role, False)]
            continue
        if role in ("namespace", "extension"):
            scopes.append((end, _join(scope, name), role, local))
            continue
        if not name or not (kind := _kind(role, name, outer)) or (prototype and _repeated(source, start, outer)):
            continue
        first_line = label.start_point[0] + 1
        if role == "type" and source.startswith(b"typedef", start):
            first_line = node.start_point[0] + 1  # its name comes last
            inner = node.child_by_field_name("type")
            tag = inner and inner.child_by_field_name("body") and inner.child_by_field_name("name")
            if tag and text(source, tag, MAX_NAME) == name:
                named.add(name_end)
                continue  # "typedef struct a {} a" is one type
        else:
            scopes.append((end, _join(scope, name), role, role in _FUNCTIONS or role in _VALUES))
        named.add(name_end)
        row, column = node.end_point
        last_line = max(first_line, row + (column > 0))
        head_end = body.start_byte if body is not None else 0
        if head_end < name_end:
            head_end = wording.head_end(name_end if name_start - start < MAX_NAME else start, end)
        docstring = wording.docstring(start, head_end)
        if role == "clause":
            latest = clauses.get(scope)
            if latest is not None and symbols[latest].name == name and not docstring:
                symbols[latest] = symbols[latest]._replace(end_line=last_line)
                continue
            clauses[scope] = len(symbols)
        signature = wording.signature(start, name_start, head_end) + ";" * prototype
        symbols.append(Symbol(name, scope, kind, first_line, last_line, signature, docstring))
    symbols.sort(key=itemgetter(3))
    return symbols, list(named)


def text(source: bytes, node: Node, limit: int) -> str:
    start, end = node.byte_range
    return source[start : min(end, start + limit)].decode(errors="ignore")


def _kind(role: str, name: str, outer: str) -> str:
    """The kind of symbol that a capture makes where it stands, or "" for none."""
    if role in ("function", "clause"):
        return "method" if outer in _TYPES else "function"
    if role in ("variable", "property"):
        if name.isupper():
            return "constant"
        return "" if name == "_" or (role == "variable" and outer in _TYPES) else "variable"
    return role


def _repeated(source: bytes, start: int, outer: str) -> bool:
    """Whether a prototype is of a function that the same file must go on to define."""
    return outer not in _TYPES and source.startswith(b"static ", start)


def _declarator(node: Node) -> tuple[Node | None, bool]:
    """The name at the heart of a C or C++ declaration, and whether it names a function."""
    inner, is_function = node.child_by_field_name("declarator"), False
    while inner is not None and (kind := inner.type).endswith("declarator"):
        if kind in ("function_declarator", "pointer_declarator"):
            is_function = kind == "function_declarator"
        below = inner.child_by_field_name("declarator")
        if below is None and (count := inner.named_child_count):
            below = inner.named_child(0 if kind == "attributed_declarator" else count - 1)
        inner = below
    return inner, is_function or (inner is not None and kind == "operator_cast")


def _split(written: str) -> tuple[str, str]:
    """The owner and the name in `A<T>::b`, `M.f`, `*Server`, `A::operator==`, `(<+>)` or `"a test's name"`."""
    if written[:1] in "\"'`":
        return "", written.strip("\"'`")
    if operator := _OPERATOR.search(written):
        name = " ".join(written[operator.start() :].split())
        name = "operator()" if name.replace(" ", "").startswith("operator()") else name.partition("(")[0].strip()
        return _split(written[: operator.start()] + "x")[0], name
    if not any(map(str.isalnum, written)):
        return "", written.strip("()")
    bare, count = written.replace('["', ".").replace('"]', ""), 1
    while count:
        bare, count = _NOT_NAME.subn("", bare)
    *owners, name = [(part.split() or [""])[0] for part in _QUALIFIER.split(bare)]
    return ".".join([owner for owner in owners if owner not in _NOT_OWNERS]), name or " ".join(written.split())


def _join(outer: str, inner: str) -> str:
    return f"{outer}.{inner}"[-MAX_NAME:] if outer and inner else outer or inner
