"""A query's definitions as symbols: each one's name, scope and kind."""

from operator import attrgetter, itemgetter
from typing import NamedTuple

from tree_sitter import Node

from freshdex.core.records import Symbol
from freshdex.languages.base import MAX_NAME, Definition, Language, node_text, regex
from freshdex.languages.nodes import ROLE_NUMBERS, Row
from freshdex.languages.reading.brackets import skip_back
from freshdex.parsing.text_nodes import TextNode
from freshdex.parsing.wording import Wording

_TYPES = frozenset(("class", "interface", "struct", "enum", "extension"))
VALUES = frozenset(("constant", "variable", "property", "declaration"))
_FUNCTIONS = frozenset(("function", "method", "clause", "prototype", "wrapped"))
ROLES = _TYPES | VALUES | _FUNCTIONS | {"type", "module", "namespace", "macro"}

_QUALIFIER = regex(r"::|[.:\\]")
_NOT_NAME = regex(r"<[^<>]*>|\[[^\[\]]*\]|&(?:'\w+ )?|\b(?:dyn|mut) |[*()\"]")
_OPERATOR = regex(r"\boperator\b")
_NOT_OWNERS = ("", "self", "this", "prototype", "module", "exports")

Captures = dict[str, list[Node]]
Match = tuple[int, int, int, str, Node, Captures]  # start, negated end and pattern, to sort by; then role and node
Extent = tuple[int, int, int]  # in bytes: where a definition starts, where its head ends, and where it ends
Extents = dict[Symbol, Extent]


class Collected(NamedTuple):
    symbols: list[Symbol]  # by line
    name_ends: list[int]  # in bytes
    rows: list[Row]  # the symbols' nodes
    extents: Extents
    callbacks: list[tuple[int, int]]  # the first and last line of each unnamed function that is in no other


class _Scope(NamedTuple):
    end: int
    name: str  # qualified
    is_type: bool
    is_local: bool  # its values make no symbols


def collect(source: bytes, matches: list[Match], language: Language, wording: Wording) -> Collected:
    """Scopes come from nested byte ranges."""
    callbacks: list[tuple[int, int]] = []
    symbols: list[Symbol] = []
    extents: list[Extent] = []
    rows: list[Row] = []
    name_ends: set[int] = set()
    latest_clauses: dict[str, int] = {}  # for each scope, the index in symbols of its latest function
    scopes = [_Scope(len(source) + 1, "", is_type=False, is_local=False)]
    previous_span = None
    for start, negated_end, _, role, node, captures in sorted(matches, key=itemgetter(0, 1, 2)):
        end = -negated_end
        while scopes[-1].end <= start:
            scopes.pop()
        if (start, end) != previous_span:  # one declaration may have several names
            outer, previous_span = scopes[-1], (start, end)
        if outer.is_local and role in VALUES:
            continue

        name_node = captures["name"][0] if "name" in captures else node.child_by_field_name("name")
        if name_node is None:
            name_node, role = language.find_name(node, role)
        if name_node is None:
            if role == "function":
                if not outer.is_local:
                    callbacks.append((node.start_point[0] + 1, node.end_point[0] + 1))
                scopes.append(_Scope(end, outer.name, False, True))
            if role in ("function", "class"):
                body = node.child_by_field_name("body")
                rows.append((start, negated_end, ROLE_NUMBERS[role], 0, 0, body.start_byte if body else 0))
            continue

        name_start, name_end = name_node.byte_range
        if name_end in name_ends:  # an earlier pattern took it
            continue
        definition = language.refine_definition(source, _read(source, node, name_node, role, captures, outer.is_type))
        if definition is None or (outer.is_local and definition.role in VALUES):
            continue

        role, name, body = definition.role, definition.name, definition.body
        scope, body_start = _join(outer.name, definition.owner), body.start_byte if body is not None else 0
        if role == "namespace" and body is None:  # "namespace A;" holds what follows, up to the next
            scopes[:] = [_Scope(len(source) + 1, _join(definition.owner, name), False, False)]
            continue
        if role in ("namespace", "extension"):
            scopes.append(_Scope(end, _join(scope, name), role in _TYPES, outer.is_local))
            rows.append((start, negated_end, ROLE_NUMBERS[role], name_start, name_end, body_start))
            continue
        if not name or not (kind := _kind(role, name, outer.is_type)):
            continue

        name_ends.add(definition.name_end)
        if definition.is_scope:
            scopes.append(_Scope(end, _join(scope, name), role in _TYPES, role in _FUNCTIONS or role in VALUES))
        if not definition.is_symbol:
            continue

        end_row, end_column = node.end_point
        if end < node.end_byte:  # it lacks its closing bracket, and was cut off
            end_row, end_column = source.count(b"\n", 0, skip_back(source, end)), 1
        last_line = max(definition.line, end_row + 1 if end_column else end_row)
        head_end = body_start
        if head_end < definition.name_end:
            head_end = wording.head_end(definition.name_end if name_start - start < MAX_NAME else start, end)
        docstring = wording.docstring(start, head_end)

        if not (language.semantics and (role in VALUES or role == "wrapped")):  # which has its own captures for values
            number = ROLE_NUMBERS[role if role == "prototype" else kind]
            name_end = definition.name_end
            rows.append((start, negated_end, number, max(name_end - len(name.encode()), start), name_end, body_start))

        if role == "clause":
            latest = latest_clauses.get(scope)
            if latest is not None and symbols[latest].name == name and not docstring:
                symbols[latest] = symbols[latest]._replace(end_line=last_line)
                extents[latest] = *extents[latest][:2], end
                continue
            latest_clauses[scope] = len(symbols)

        signature = wording.signature(start, name_start, head_end) + (";" if role == "prototype" else "")
        symbols.append(Symbol(name, scope, kind, definition.line, last_line, signature, docstring))
        extents.append((start, head_end, end))
    by_line = sorted(symbols, key=attrgetter("start_line"))
    return Collected(by_line, list(name_ends), rows, dict(zip(symbols, extents, strict=True)), callbacks)


def _read(source: bytes, node: Node, name_node: Node, role: str, captures: Captures, in_type: bool) -> Definition:
    written = node_text(source, name_node)
    owner, name = ("", written) if written.isidentifier() else _split_owner(written)
    if "owner" in captures:
        _, owner = _split_owner(node_text(source, captures["owner"][0]))
    elif isinstance(node, TextNode):
        owner = node.owner[:MAX_NAME] or owner

    body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")
    return Definition(
        node, name_node, body, role, owner, name, name_node.end_byte, name_node.start_point[0] + 1, in_type
    )


def _split_owner(written: str) -> tuple[str, str]:
    """The owner and the name in `A<T>::b`, `M.f`, `*Server`, `A::operator==`, `(<+>)` or `"a test's name"`."""
    if written[:1] in "\"'`":
        return "", written.strip("\"'`")

    if operator := _OPERATOR.search(written):
        name = " ".join(written[operator.start() :].split())
        name = "operator()" if name.replace(" ", "").startswith("operator()") else name.partition("(")[0].strip()
        # A plain name in the operator's place leaves the same owner.
        return _split_owner(written[: operator.start()] + "x")[0], name

    if not any(map(str.isalnum, written)):
        return "", written.strip("()")

    bare, removed = written.replace('["', ".").replace('"]', ""), 1
    while removed:  # from the innermost brackets out
        bare, removed = _NOT_NAME.subn("", bare)
    *owners, name = [(part.split() or [""])[0] for part in _QUALIFIER.split(bare)]
    return ".".join([owner for owner in owners if owner not in _NOT_OWNERS]), name or " ".join(written.split())


def _kind(role: str, name: str, in_type: bool) -> str:
    """The kind of symbol that a capture makes where it stands, or "" for none."""
    if role in ("function", "clause", "prototype", "wrapped"):
        return "method" if in_type else "function"
    if role in ("variable", "property"):
        if name.isupper():
            return "constant"
        return "" if name == "_" or (role == "variable" and in_type) else "variable"
    return role


def _join(outer: str, inner: str) -> str:
    return f"{outer}.{inner}"[-MAX_NAME:] if outer and inner else outer or inner
