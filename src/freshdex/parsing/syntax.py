"""Symbols, imports and marks, from one parse and one pass of the language's query, or from its reader.

docs/languages.md lists the captures that a query may use.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import NamedTuple

import tree_sitter

from freshdex.core.records import Import, Symbol
from freshdex.languages import LANGUAGES, base, c, marks, nodes, query_text
from freshdex.parsing import recovery, symbols, text_nodes, wording
from freshdex.parsing.symbols import Extents
from freshdex.parsing.text_nodes import Lines

MAX_MODULE = 2000
MAX_DEPTH = 500  # a query's cost for each node grows with the node's depth
_MAX_LOST = 3  # definitions that recovery may cost, where it leaves the rest of the file with no error
_MAX_SCANS = 200  # each imported member may cost a scan of the file

_SPAN_ROLES = ("comment", "docstring", "string", "code", "call", "unparsed")
_NODE_ROLES = {role: nodes.ROLE_NUMBERS[role] for role in nodes.UNNAMED_ROLES + nodes.BINDING_ROLES}
_ROLE = re.compile(rf"@({'|'.join((*symbols.ROLES, *_SPAN_ROLES, *_NODE_ROLES, 'import'))})\b")
_LINE_COMMENT = re.compile("//.*")


class Syntax(NamedTuple):
    tree: tree_sitter.Tree | None  # macros may be blanked in its nodes' text: slice the source instead
    symbols: list[Symbol]
    imports: list[Import]
    marks: bytes
    nodes: bytes
    errors: list[base.Span]  # whole lines. A span is empty if the error has no place.
    extents: Extents
    callbacks: Sequence[tuple[int, int]] = ()  # see symbols.Collected


@dataclass
class _Captured:
    spans: dict[str, list[base.Span]] = field(default_factory=lambda: {role: [] for role in (*_SPAN_ROLES, "error")})
    matches: list[symbols.Match] = field(default_factory=list)
    statements: list[symbols.Captures] = field(default_factory=list)
    rows: list[nodes.Row] = field(default_factory=list)

    def function_bodies(self) -> list[base.Span]:
        functions = (match[4] for match in self.matches if match[3] in ("function", "method"))
        return _outermost([body.byte_range for node in functions if (body := node.child_by_field_name("body"))])

    def count_definitions(self) -> int:
        return sum(match[3] not in symbols.VALUES for match in self.matches)


def read(source: bytes, language: str, not_code: Sequence[base.Found] = ()) -> Syntax | None:
    """None if the language has no grammar. `source` is UTF-8, with LF line ends. No parser sees what is `not_code`."""
    rules = LANGUAGES[language]
    if not (rules.grammar or rules.read):
        return None

    code = c.blank(bytearray(source), [found.span for found in not_code]) if not_code else source
    tree, captured = _parse(code, language) if rules.grammar else (None, _Captured())
    if rules.is_component:
        captured.rows.append((0, -len(source), nodes.ROLE_NUMBERS["component"], 0, 0, 0))
    _add_found(captured, Lines(source), (found for found in not_code if found.role != "code"))
    _add_found(captured, Lines(source), rules.read(code) if rules.read else ())

    spans, statements = captured.spans, captured.statements
    comments = _outermost(spans["comment"] + spans["docstring"])
    import_spans = {captures["import"][0].byte_range for captures in statements}
    # A name that only holds an import is not a definition.
    matches = [match for match in captured.matches if match[3] == "module" or match[4].byte_range not in import_spans]
    reader = wording.Wording(source, rules, comments, spans["docstring"])
    defined, name_ends, rows, extents, callbacks = symbols.collect(source, matches, rules, reader)
    rows += captured.rows + [(start, -end, nodes.ROLE_NUMBERS["import"], 0, 0, 0) for start, end in import_spans]

    imports = sorted(dict.fromkeys(_imports(source, statements, rules)), key=attrgetter("line"))
    callee_ends = [end for _, end in spans["call"]]
    packed = marks.pack(comments, spans["string"], spans["code"], import_spans, name_ends, callee_ends)
    errors = _whole_lines(source, spans["error"])
    return Syntax(tree, defined, imports, packed, nodes.pack(rows), errors, extents, callbacks)


def _parse(source: bytes, language: str) -> tuple[tree_sitter.Tree | None, _Captured]:
    rules = LANGUAGES[language]
    preprocessed, hidden = rules.preprocess(source)
    if rules.script_language:
        language = rules.script_language(source)
        if not preprocessed.strip():  # so that a page with no script loads no grammar
            return None, _Captured()

    parser = tree_sitter.Parser(_load(language)[0])
    tree, captured = parser.parse(preprocessed), _Captured()
    _add_captures(captured, language, tree)
    captured.spans["error"] = recovery.errors(tree)
    if tree.root_node.has_error:
        literals = _outermost(captured.spans["comment"] + captured.spans["string"])
        damage = recovery.damage(tree, preprocessed)
        damage = recovery.not_confined(preprocessed, damage, captured.function_bodies()) if damage else []
        recovered = recovery.recover(parser, source, preprocessed, damage, literals)
        if recovered and _is_no_worse(second := _captures_of(recovered, language), captured, recovered):
            tree, captured = recovered.tree, second

    for unparsed in hidden + captured.spans["unparsed"]:
        for role, span in rules.find_literals(source, unparsed):
            captured.spans[role].append(span)
    return tree, captured


def _is_no_worse(second: _Captured, first: _Captured, recovered: recovery.Recovered) -> bool:
    """A file with odd indentation may do better without recovery. A first parse also makes up a few definitions."""
    lost = first.count_definitions() - second.count_definitions()
    return lost <= (0 if recovered.tree.root_node.has_error else _MAX_LOST)


def _captures_of(recovered: recovery.Recovered, language: str) -> _Captured:
    captured = _Captured()
    _add_captures(captured, language, recovered.tree)
    captured.spans["error"] = recovery.errors(recovered.tree)
    for piece in recovered.pieces:
        _add_captures(captured, language, piece.tree, piece.span)
        captured.spans["error"].append(piece.span)
    return captured


def _add_captures(captured: _Captured, language: str, tree: tree_sitter.Tree, within: base.Span | None = None) -> None:
    """With `within`, only the nodes that start there, cut off at its end."""
    _, query, roles = _load(language)
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)

    spans, matches, rows = captured.spans, captured.matches, captured.rows
    for pattern, captures in cursor.matches(tree.root_node):
        role = roles[pattern]
        node = captures[role][0]
        start, end = span = node.byte_range
        if within:
            if not within[0] <= start < within[1]:
                continue
            start, end = span = start, min(end, within[1])

        if role in spans:
            spans[role].append(span)
        elif role in _NODE_ROLES:
            body = node.child_by_field_name("body") if role == "loop" else None
            rows.append((start, -end, _NODE_ROLES[role], 0, 0, body.start_byte if body else 0))
        elif role == "import":
            captured.statements.append(captures)
        else:
            matches.append((start, -end, pattern, role, node, captures))


def _add_found(captured: _Captured, lines: Lines, everything: Iterable[base.Found]) -> None:
    for found in everything:
        if found.role in captured.spans:
            captured.spans[found.role].append(found.span)
        elif found.role == "import":
            captured.statements.append(text_nodes.captures(found, lines))
        else:
            captures, (start, end) = text_nodes.captures(found, lines), found.span
            captured.matches.append((start, -end, 0, found.role, captures[found.role][0], captures))


def _whole_lines(source: bytes, spans: list[base.Span]) -> list[base.Span]:
    merged: list[base.Span] = []
    for start, end in sorted(spans):
        if merged and end <= merged[-1][1]:
            continue
        start = merged.pop()[0] if merged and start <= merged[-1][1] else source.rfind(b"\n", 0, start) + 1
        merged.append((start, end and (source.find(b"\n", max(end - 1, start)) + 1 or len(source))))
    return merged


@cache
def _load(language: str) -> tuple[tree_sitter.Language, tree_sitter.Query, list[str]]:
    """The grammar, its query, and the role of each of the query's patterns."""
    package, _, function = LANGUAGES[language].grammar.partition(":")
    grammar = tree_sitter.Language(getattr(import_module(f"tree_sitter_{package}"), function)())

    text = re.sub(r"(?m)^;.*", "", query_text(language))
    query = tree_sitter.Query(grammar, text)
    starts = map(query.start_byte_for_pattern, range(query.pattern_count))
    return grammar, query, [_ROLE.findall(text, start)[0] for start in starts]


def _outermost(spans: list[base.Span]) -> list[base.Span]:
    kept, last_end = [], 0
    for start, end in sorted(spans):
        if last_end <= start < end:
            kept.append((start, end))
            last_end = end
    return kept


def _imports(source: bytes, statements: list[symbols.Captures], language: base.Language) -> Iterator[Import]:
    for index, captures in enumerate(statements):
        node = captures.get("path", captures["import"])[0]
        modules = [_module_name(base.node_text(source, node, MAX_MODULE), language)]
        if "member" in captures:
            member = base.node_text(source, captures["member"][0], MAX_MODULE)
            modules = language.member_modules(modules[0], member, source if index < _MAX_SCANS else b"")
        yield from [Import(module, node.start_point[0] + 1) for module in modules if module]


def _module_name(written: str, language: base.Language) -> str:
    """On one line, without quotes, keywords, comments or an alias."""
    if written.startswith(("'", '"', "<", "`")):
        return written.replace('"', "").strip("'<>`")
    if written.isidentifier():
        return written

    module = language.import_keywords.sub("", written) if language.import_keywords else written
    module = " ".join(_LINE_COMMENT.sub("", module).split()).rstrip(";")
    module = module.replace("{ ", "{").replace(", }", "}").replace(" }", "}")
    return module if "{" in module else module.partition(" as ")[0]
