"""The matches of an ast-grep pattern in one file."""

import re
from functools import lru_cache
from typing import Any

from ast_grep_py import SgNode, SgRoot

from freshdex.core.records import StructuralMatch
from freshdex.languages import LANGUAGES

_METAVARIABLE = re.compile(r"(\$\$\$|\$\$|\$)([A-Z][A-Z0-9_]*)")
_CALL = re.compile(r"(?s)\s*[\w$.]+\(.*\)\s*")
# By itself, `f(x)` is a conversion in Go and a declaration in C, and would match no call.
_AS_STATEMENT = {"go": "func _() { %s }", "c": "void _() { %s; }"}
_REASON = re.compile(r"(?m)^ +\d+: ((?:Multiple|Standalone|No AST)[^.]*)")


def find(path: str, text: bytes, language: str, pattern: str) -> list[StructuralMatch] | str:
    """In the order of the file. A string says why the pattern is not valid in its language."""
    rules = LANGUAGES[language]
    if rules.script_language and rules.is_component:
        text, language = rules.preprocess(text)[0], rules.script_language(text)

    try:
        nodes = SgRoot(text.decode(errors="replace"), language).root().find_all(pattern=_rule(pattern, language))
    except RuntimeError as error:
        return reason[1] if (reason := _REASON.search(str(error))) else "ast-grep refuses it"
    if not nodes and not _parses(pattern, language):
        return "It does not parse"
    return [_match(node, pattern) for node in nodes]


def _rule(pattern: str, language: str) -> Any:
    if language in _AS_STATEMENT and _CALL.fullmatch(pattern):
        return {"context": _AS_STATEMENT[language] % pattern, "selector": "call_expression"}
    return pattern


@lru_cache(maxsize=64)
def _parses(pattern: str, language: str) -> bool:
    """Whether it is valid as it stands, or as a statement. `$$$` can stand for nothing, or for a name."""
    named = re.sub(r"\$+(?:[A-Z_][A-Z0-9_]*)?", "name", pattern)
    texts = [named, re.sub(r"\$+[A-Z_][A-Z0-9_]*", "name", re.sub(r"\$\$\$[A-Z0-9_]*", "", pattern))]
    return any(_is_whole(SgRoot(text + ending, language).root()) for text in texts for ending in ("\n", ";\n"))


def _is_whole(root: SgNode) -> bool:
    """The parser makes up a missing bracket as a token with no text."""
    nodes = [root]
    for node in nodes:  # it grows
        nodes += node.children()
    return not any(node.kind() == "ERROR" or (node.kind() in (")", "]", "}") and not node.text()) for node in nodes)


def _match(node: SgNode, pattern: str) -> StructuralMatch:
    captures = {}
    for dollars, name in _METAVARIABLE.findall(pattern):
        nodes = node.get_multiple_matches(name) if dollars == "$$$" else list(filter(None, [node.get_match(name)]))
        offset = node.range().start.index
        first, last = (nodes[0].range().start.index, nodes[-1].range().end.index) if nodes else (offset, offset)
        captures[name] = node.text()[first - offset : last - offset]
    start, end = node.range().start, node.range().end
    if end.column == 0 and end.line > start.line:  # it ends with its line
        return StructuralMatch(start.line + 1, start.column, end.line, len(node.text()) + start.column, captures)
    return StructuralMatch(start.line + 1, start.column, end.line + 1, end.column, captures)
