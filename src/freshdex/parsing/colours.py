"""Syntax colours for the page, from Pygments. Its patterns can backtrack without end, so they run in a worker."""

from contextlib import suppress

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

# The first that a token is a kind of. A name can be clicked.
_KINDS = (
    (token.Comment.Preproc, "keyword"),
    (token.Comment, "comment"),
    (token.String.Interpol, "keyword"),
    (token.String.Symbol, "name.number"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Keyword.Type, "name.type"),
    (token.Keyword.Pseudo, "name.keyword"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Generic.Heading, "keyword"),
    (token.Generic.Subheading, "keyword"),
    (token.Name.Class, "name.type"),
    (token.Name.Function, "name.call"),
    (token.Name.Decorator, "name.call"),
    (token.Name.Tag, "name.keyword"),
    (token.Name, "name"),
)
_BEFORE_A_MEMBER = (".", "->", "def ")  # after which a keyword is a name like any other
_OPTIONS = {"stripnl": False, "ensurenl": False}

Spans = list[tuple[int, int, str]]  # the start and end of each in its line, as JavaScript counts, and its kind


def colour(path: str, source: bytes, language: str, is_excerpt: bool) -> list[Spans] | None:
    """For each line. None if there is no lexer."""
    text = source.decode(errors="replace").replace("\r", " ")
    if (lexer := _lexer(path, text, language, is_excerpt)) is None:
        return None

    lines: list[Spans] = [[]]
    column = position = 0
    for _, token_type, value in lexer.get_tokens_unprocessed(text + "\n"):
        kind = _kind(token_type, value, text, position)
        position += len(value)
        for number, part in enumerate(value.split("\n")):
            if number:
                lines.append([])
                column = 0
            end = column + (len(part) if part.isascii() else len(part.encode("utf-16-le")) // 2)
            if kind and part.strip():
                _add(lines[-1], column, end, kind)
            column = end
    return lines


def _add(spans: Spans, start: int, end: int, kind: str) -> None:
    """A lexer gives a string in several pieces."""
    if spans and spans[-1][1:] == (start, kind) and kind in ("string", "comment"):
        start = spans.pop()[0]
    spans.append((start, end, kind))


def _kind(token_type: token._TokenType, value: str, text: str, position: int) -> str:
    kind = next((kind for parent, kind in _KINDS if token_type in parent), "")
    if kind == "keyword" and value.isidentifier() and text.endswith(_BEFORE_A_MEMBER, 0, position):
        kind = "name"
    if kind != "name":
        return kind
    if value[:1].isupper() and not value.isupper():
        return "name.type"
    return "name.call" if text.startswith("(", position + len(value)) else "name"


def _lexer(path: str, text: str, language: str, is_excerpt: bool) -> Lexer | None:
    if language == "html" and ("{%" in text or "{{" in text or "<%" in text):
        return get_lexer_by_name("rhtml" if "<%" in text else "html+django", **_OPTIONS)
    if path.endswith(".erb"):
        return get_lexer_by_name("rhtml", **_OPTIONS)
    if language == "php":
        return get_lexer_by_name("php", startinline=is_excerpt and "<?" not in text, **_OPTIONS)

    name = {"javascript": "jsx" if path.endswith(".jsx") else "javascript", "svelte": "html", "astro": "html"}
    with suppress(ClassNotFound):
        if language != "text":
            return get_lexer_by_name(name.get(language, language), **_OPTIONS)
    with suppress(ClassNotFound):
        lexer = get_lexer_for_filename(path, **_OPTIONS)
        return None if lexer.name == "Text only" else lexer
    return None
