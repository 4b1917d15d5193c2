"""Symbols, imports and marks, from one parse and one pass of the language's query.

docs/languages.md lists the captures that a query may use.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Language, Parser, Query, QueryCursor, Tree

from freshdex.core.records import Import, Symbol
from freshdex.languages import LANGUAGES, marks
from freshdex.parsing import macros, symbols
from freshdex.parsing.wording import Wording

MAX_MODULE = 2000
MAX_DEPTH = 500  # a query's cost for each node grows with the node's depth
_MAX_MEMBERS = 200  # each costs a scan of the file

_SPANS = ("comment", "docstring", "string", "code", "call", "unparsed")
_ROLE = re.compile(rf"@({'|'.join((*symbols.ROLES, *_SPANS, 'import'))})\b")
_IMPORT_WORDS = re.compile(r"^(?:(?:global|import|using|use|static|unsafe|function|const) )+(?:\w+ ?= ?)?|//.*")


class Syntax(NamedTuple):
    tree: Tree  # macros may be blanked in its nodes' text: slice the source instead
    symbols: list[Symbol]
    imports: list[Import]
    marks: bytes


def read(source: bytes, language: str) -> Syntax | None:
    """None if the language has no grammar. `source` is UTF-8, with LF line ends."""
    if not LANGUAGES[language].grammar:
        return None
    grammar, query, roles = _load(language)
    unmasked, hidden = macros.unmask(source, language)
    tree = Parser(grammar).parse(unmasked)
    cursor = QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)
    spans: dict[str, list[marks.Span]] = {role: [] for role in _SPANS}
    definitions: list[symbols.Definition] = []
    statements: list[symbols.Captures] = []
    for pattern, captures in cursor.matches(tree.root_node):
        role = roles[pattern]
        node = captures[role][0]
        if role in spans:
            spans[role].append(node.byte_range)
        elif role == "import":
            statements.append(captures)
        else:
            definitions.append((node.start_byte, -node.end_byte, pattern, role, node, captures))
    for role, span in macros.literals(source, hidden + spans["unparsed"]):
        spans[role].append(span)
    comments = _outermost(spans["comment"] + spans["docstring"])
    imported = {captures["import"][0].byte_range for captures in statements}
    # A name that only holds an import is not a definition.
    definitions = [each for each in definitions if each[3] == "module" or (each[0], -each[1]) not in imported]
    found, names = symbols.collect(source, definitions, Wording(source, comments, spans["docstring"]))
    packed = marks.pack(comments, spans["string"], spans["code"], imported, names, [end for _, end in spans["call"]])
    return Syntax(tree, found, sorted(dict.fromkeys(_imports(source, statements)), key=itemgetter(1)), packed)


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
    starts = map(query.start_byte_for_pattern, range(query.pattern_count))
    return grammar, query, [_ROLE.findall(text, start)[0] for start in starts]


def _outermost(spans: list[marks.Span]) -> list[marks.Span]:
    kept, reached = [], 0
    for span in sorted(spans):
        if reached <= span[0] < span[1]:
            kept.append(span)
            reached = span[1]
    return kept


def _imports(source: bytes, statements: list[symbols.Captures]) -> Iterator[Import]:
    for count, captures in enumerate(statements):
        node = captures.get("path", captures["import"])[0]
        line, text = node.start_point[0] + 1, symbols.text(source, node, MAX_MODULE)
        if text.startswith(("'", '"', "<", "`")):
            module = text.replace('"', "").strip("'<>`")
        elif text.isidentifier():
            module = text
        else:
            module = " ".join(_IMPORT_WORDS.sub("", text).split()).rstrip(";")
            module = module.replace("{ ", "{").replace(", }", "}").replace(" }", "}")
            module = module if "{" in module else module.partition(" as ")[0]
        member = alias = ""
        if "member" in captures:
            member, _, alias = symbols.text(source, captures["member"][0], MAX_MODULE).partition(" as ")
        if module:
            yield Import(module + member if module.endswith(".") else module, line)
        # In Python's "from a import b", b is taken for a module if it is used like one.
        if (
            member.islower()
            and module[-1:] != "."
            and count < _MAX_MEMBERS
            and f"{alias or member}.".encode() in source
        ):
            yield Import(f"{module}.{member}", line)
