"""Symbols, imports and marks, from one parse and one pass of the language's query.

docs/languages.md lists the captures that a query may use.
"""

from __future__ import annotations

import re
from functools import cache
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Tree

from freshdex.model import Import, Symbol
from freshdex.parsing import macros, marks
from freshdex.parsing.languages import LANGUAGES
from freshdex.parsing.wording import MAX_SIGNATURE, Wording

MAX_NAME = 300  # also bounds a scope, which would otherwise grow with the square of the nesting
MAX_MODULE = 2000
MAX_DEPTH = 500  # a query's cost for each node grows with the node's depth

_TYPES = frozenset(("class", "interface", "struct", "enum", "extension"))
_VALUES = frozenset(("constant", "variable", "property", "declaration"))
_ROLES = _TYPES | _VALUES | {"type", "module", "namespace", "function", "method", "clause", "macro"}
_SPANS = ("comment", "docstring", "string", "code", "call")
_QUALIFIER = re.compile(r"::|[.:\\]")
_NOT_NAME = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|[\s*&()\"']|(?<=&)(?:'\w+ )?(?:mut )?|\b(?:dyn|mut) ")
_OPERATOR = re.compile(r"\boperator\b")

_Captures = dict[str, list[Node]]
_Match = tuple[int, int, int, str, Node, _Captures]  # start, negated end and pattern, to sort by; role, node, captures


class Syntax(NamedTuple):
    tree: Tree  # macros may be blanked in its nodes' text: slice the source instead
    symbols: list[Symbol]
    imports: list[Import]
    marks: bytes


class _Scope(NamedTuple):
    end: int
    name: str
    role: str
    local: bool  # it is a function, or inside one


def read(source: bytes, language: str) -> Syntax | None:
    """None if the language has no grammar. `source` is UTF-8, with LF line ends."""
    if not LANGUAGES[language].grammar:
        return None
    grammar, query, roles = _load(language)
    tree = Parser(grammar).parse(macros.unmask(source, language))
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)
    spans: dict[str, list[marks.Span]] = {role: [] for role in _SPANS}
    definitions: list[_Match] = []
    statements: list[_Captures] = []
    for pattern, captures in cursor.matches(tree.root_node):
        role = roles[pattern]
        if role in spans:
            spans[role].append(captures[role][0].byte_range)
        elif role == "import":
            statements.append(captures)
        else:
            node = captures[role][0]
            definitions.append((node.start_byte, -node.end_byte, pattern, role, node, captures))
    comments = _outermost(spans["comment"] + spans["docstring"])
    wording = Wording(source, [start for start, _ in comments], [end for _, end in comments])
    definitions.sort(key=itemgetter(0, 1, 2))
    symbols, names = _symbols(source, definitions, wording, dict(spans["docstring"]))
    imported = [captures["import"][0].byte_range for captures in statements]
    packed = marks.pack(comments, spans["string"], spans["code"], imported, names, [end for _, end in spans["call"]])
    return Syntax(tree, symbols, _imports(source, statements), packed)


@cache
def _load(language: str) -> tuple[Language, Query, list[str]]:
    """The grammar, its query, and the role of each of the query's patterns."""
    row = LANGUAGES[language]
    package, _, function = row.grammar.partition(":")
    grammar = Language(getattr(import_module(f"tree_sitter_{package}"), function)())
    folder = Path(__file__).with_name("queries")
    text = "".join((folder / f"{name}.scm").read_text("utf-8") for name in (row.queries or language).split())
    text = re.sub(r"(?m)^;.*", "", text)
    query = Query(grammar, text)
    starts = [query.start_byte_for_pattern(index) for index in range(query.pattern_count)]
    role = re.compile(rf"@({'|'.join((*_ROLES, *_SPANS, 'import'))})\b")
    return grammar, query, [role.findall(text, start)[0] for start in starts]


def _outermost(spans: list[marks.Span]) -> list[marks.Span]:
    kept, reached = [], 0
    for span in sorted(spans):
        if span[0] >= reached and span[1] > span[0]:
            kept.append(span)
            reached = span[1]
    return kept


def _symbols(
    source: bytes, definitions: list[_Match], wording: Wording, docstrings: dict[int, int]
) -> tuple[list[Symbol], list[int]]:
    """The symbols, and where their names end."""
    symbols: list[Symbol] = []
    named: set[int] = set()
    clauses: dict[str, int] = {}  # for each scope, the place of its latest symbol
    scopes = [_Scope(len(source) + 1, "", "", False)]
    for start, end, _, role, node, captures in definitions:
        end = -end
        while scopes[-1].end <= start:
            scopes.pop()
        outer = scopes[-1]
        if outer.local and role in _VALUES:
            continue
        label = captures["name"][0] if "name" in captures else node.child_by_field_name("name")
        declared = False
        if label is None:
            label, callable_ = _declarator(node)
            if role == "declaration":
                role, declared = ("function", True) if callable_ else ("variable", False)
        if label is None or label.is_missing:
            if role == "function":
                scopes.append(_Scope(end, outer.name, role, True))
            continue
        name_start, name_end = label.byte_range
        if name_end in named:  # an earlier pattern took it
            continue
        name, owner = source[name_start : min(name_end, name_start + MAX_NAME)].decode(errors="ignore"), ""
        if not name.isidentifier():
            owner, name = _split(name)
        if "owner" in captures:
            owner = _split(_text(source, captures["owner"][0], MAX_NAME))[1]
        scope = _join(outer.name, owner)
        body = captures["body"][0] if "body" in captures else node.child_by_field_name("body")

        if body is None and node.type.endswith("_specifier"):  # "struct stat" alone only names a type
            continue
        if role in ("namespace", "extension"):
            if body is None and role == "namespace":  # "namespace A;" holds the rest of the file, or until the next
                scopes[:] = [_Scope(len(source) + 1, _join(owner, name), role, False)]
            else:
                scopes.append(_Scope(end, _join(scope, name), role, outer.local))
            continue
        kind = _kind(role, name, outer.role, owner)
        if not kind or not name:
            continue
        named.add(name_end)
        if role != "type":
            local = outer.local or role in _VALUES or role in ("function", "method", "clause")
            scopes.append(_Scope(end, _join(scope, name), role, local and role not in _TYPES))
        row, column = node.end_point
        first_line, last_line = label.start_point[0] + 1, row + (column > 0)

        if body is not None and name_end <= (head_end := body.start_byte):
            inside = _DOCSTRING_LEAD.match(source, head_end).end() if docstrings else 0  # type: ignore[union-attr]
            docstring = wording.plain(inside, docstrings[inside]) if inside in docstrings else wording.above(start)
        else:
            head_end, docstring = _head_end(source, name_end, end), wording.above(start)
        if role == "clause":
            latest = clauses.get(scope)
            if latest is not None and symbols[latest].name == name and not docstring:
                symbols[latest] = symbols[latest]._replace(end_line=last_line)
                continue
            clauses[scope] = len(symbols)
        if kind == "type" and first_line > node.start_point[0] + 1 and source.startswith(b"typedef", start):
            first_line = node.start_point[0] + 1  # its name comes last
        signature = wording.signature(start, name_start, head_end)
        signature = signature.removesuffix(";") + ";" * declared
        symbols.append(Symbol(name, scope, kind, first_line, max(first_line, last_line), signature, docstring))
    symbols.sort(key=itemgetter(3))
    return symbols, list(named)


_DOCSTRING_LEAD = re.compile(rb"(?:do\s+)?")
_HEAD = re.compile(rb"(?:[^\n(){]|\((?:[^(){]|\([^(){]*+\))*+\))*+")


def _head_end(source: bytes, name_end: int, end: int) -> int:
    """Where the signature of a definition with no marked body ends: with its line, or its parameters."""
    limit = min(end, name_end + 5 * MAX_SIGNATURE)
    found = _HEAD.match(source, name_end, limit)
    return found.end() if found else limit


def _kind(role: str, name: str, outer: str, owner: str) -> str:
    """The kind of symbol that a capture makes where it stands, or "" for none."""
    if role in ("function", "clause"):
        return "method" if outer in _TYPES else "function"
    if role in ("variable", "property"):
        if name.isupper():
            return "constant"
        return "" if name == "_" or (role == "variable" and outer in _TYPES) else "variable"
    return role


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
    return inner, is_function or (inner is not None and inner.type == "operator_cast")


def _split(written: str) -> tuple[str, str]:
    """The owner and the name in `A<T>::b`, `M.f`, `*Server` or `A::operator==`."""
    if operator := _OPERATOR.search(written):
        name = " ".join(written[operator.start() :].split())
        name = "operator()" if name.replace(" ", "").startswith("operator()") else name.partition("(")[0].strip()
        return _split(written[: operator.start()] + "x")[0], name
    if not any(letter.isalnum() for letter in written):
        return "", written.strip("()")
    count = 1
    while count:
        written, count = _NOT_NAME.subn("", written)
    *owners, name = _QUALIFIER.split(written)
    return ".".join(owner for owner in owners if owner not in ("", "self", "this", "prototype", "exports")), name


def _join(outer: str, inner: str) -> str:
    return f"{outer}.{inner}"[-MAX_NAME:] if outer and inner else outer or inner


def _text(source: bytes, node: Node, limit: int) -> str:
    start, end = node.byte_range
    return source[start : min(end, start + limit)].decode(errors="ignore")


_IMPORT_WORDS = re.compile(r"^(?:(?:global|import|using|use|static|unsafe|function|const) )+(?:\w+ ?= ?)?|//.*")


def _imports(source: bytes, statements: list[_Captures]) -> list[Import]:
    found = []
    for captures in statements:
        statement = captures["import"][0]
        node = captures["path"][0] if "path" in captures else statement
        if statement.type == "preproc_include":
            node = statement.child_by_field_name("path") or node
        text = _text(source, node, MAX_MODULE)
        if text.startswith(("'", '"', "<", "`")):
            module = text.strip("'\"<>`")
        else:
            module = " ".join(_IMPORT_WORDS.sub("", text).split()).rstrip(";")
            module = module.replace("{ ", "{").replace(", }", "}").replace(" }", "}")
            module = module if "{" in module else module.partition(" as ")[0]
        if "member" in captures:  # Python's "from a import b": b is taken for a module if it is used like one
            member, _, alias = _text(source, captures["member"][0], MAX_NAME).partition(" as ")
            if module.endswith("."):
                module += member
            elif member.islower() and len(found) < 200 and f"{alias or member}.".encode() in source:
                found.append(Import(f"{module}.{member}", node.start_point[0] + 1))
        if module:
            found.append(Import(module, node.start_point[0] + 1))
    return sorted(set(found), key=itemgetter(1, 0))
