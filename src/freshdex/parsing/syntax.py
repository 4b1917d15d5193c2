"""Symbols, imports and marks, from one parse and one pass of the language's query.

docs/languages.md lists the captures that a query may use.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import NamedTuple

import tree_sitter

from freshdex.core.records import Import, Symbol
from freshdex.languages import LANGUAGES, base, marks, nodes, query_text
from freshdex.parsing import symbols, wording

MAX_MODULE = 2000
MAX_DEPTH = 500  # a query's cost for each node grows with the node's depth
_MAX_SCANS = 200  # each imported member may cost a scan of the file

_SPAN_ROLES = ("comment", "docstring", "string", "code", "call", "unparsed")
_NODE_ROLES = {role: nodes.ROLE_NUMBERS[role] for role in nodes.UNNAMED_ROLES + nodes.BINDING_ROLES}
_ROLE = re.compile(rf"@({'|'.join((*symbols.ROLES, *_SPAN_ROLES, *_NODE_ROLES, 'import'))})\b")
_LINE_COMMENT = re.compile("//.*")


class Syntax(NamedTuple):
    tree: tree_sitter.Tree  # macros may be blanked in its nodes' text: slice the source instead
    symbols: list[Symbol]
    imports: list[Import]
    marks: bytes
    nodes: bytes


def read(source: bytes, language: str) -> Syntax | None:
    """None if the language has no grammar. `source` is UTF-8, with LF line ends."""
    rules = LANGUAGES[language]
    if not rules.grammar:
        return None

    grammar, query, roles = _load(language)
    preprocessed, hidden = rules.preprocess(source)
    tree = tree_sitter.Parser(grammar).parse(preprocessed)
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)

    spans: dict[str, list[base.Span]] = {role: [] for role in _SPAN_ROLES}
    matches: list[symbols.Match] = []
    statements: list[symbols.Captures] = []
    rows: list[nodes.Row] = []
    for pattern, captures in cursor.matches(tree.root_node):
        role = roles[pattern]
        node = captures[role][0]
        if role in spans:
            spans[role].append(node.byte_range)
        elif role in _NODE_ROLES:
            start, end = node.byte_range
            body = node.child_by_field_name("body") if role == "loop" else None
            rows.append((start, -end, _NODE_ROLES[role], 0, 0, body.start_byte if body else 0))
        elif role == "import":
            statements.append(captures)
        else:
            matches.append((node.start_byte, -node.end_byte, pattern, role, node, captures))
    for unparsed in hidden + spans["unparsed"]:
        for role, span in rules.find_literals(source, unparsed):
            spans[role].append(span)

    comments = _outermost(spans["comment"] + spans["docstring"])
    import_spans = {captures["import"][0].byte_range for captures in statements}
    # A name that only holds an import is not a definition.
    matches = [match for match in matches if match[3] == "module" or match[4].byte_range not in import_spans]
    reader = wording.Wording(source, rules, comments, spans["docstring"])
    defined, name_ends, definition_rows = symbols.collect(source, matches, rules, reader)
    rows += definition_rows + [(start, -end, nodes.ROLE_NUMBERS["import"], 0, 0, 0) for start, end in import_spans]

    imports = sorted(dict.fromkeys(_imports(source, statements, rules)), key=attrgetter("line"))
    callee_ends = [end for _, end in spans["call"]]
    packed = marks.pack(comments, spans["string"], spans["code"], import_spans, name_ends, callee_ends)
    return Syntax(tree, defined, imports, packed, nodes.pack(rows))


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
