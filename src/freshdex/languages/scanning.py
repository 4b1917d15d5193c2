"""What a reader of definitions is made of: comments and strings, matching brackets, and the text between them."""

import re
from collections.abc import Callable, Iterable, Iterator

from freshdex.languages.base import Found, Span, regex

MAX_DEPTH = 30  # of definitions inside definitions

_PARTNERS = dict(zip(b"([{", b")]}", strict=True))
_BRACKET = regex(rb"[()\[\]{}]")
_OPENER = regex(rb"[(\[{]")
_BRACKET_OR_INDENT = regex(rb"[()\[\]{}]|\n[ \t]*+(?=\S)")
_STATEMENT_PART = regex(rb"[;(\[{}]")
_ENDS_LINE = regex(rb"[ \t]*+\n")


def literals(source: bytes, token: re.Pattern[bytes], span: Span | None = None) -> Iterator[Found]:
    """`token` has a group for each role: comment, string, or error. What it matches with no group is passed over."""
    for found in token.finditer(source, *(span or (0, len(source)))):
        if found.lastgroup:
            yield Found(found.lastgroup, found.span(found.lastgroup))


def interpolating_literals(
    source: bytes, token: re.Pattern[bytes], rest_of: Callable[[bytes], re.Pattern[bytes]], span: Span | None = None
) -> Iterator[Found]:
    """The same, where strings hold code. Each piece of text between interpolations is a string of its own.

    `token` also has the groups quote, opener and closer; the last two are the brackets of an interpolation. `rest_of`
    a quote matches the string's text up to its end, or up to the group "code", which opens an interpolation.
    """
    offset, end = span or (0, len(source))
    interrupted: list[re.Pattern[bytes] | None] = []  # for each open bracket, the string that goes on after it
    while found := token.search(source, offset, end):
        offset, role, rest = found.end(), found.lastgroup, None
        if role == "quote":
            rest = rest_of(found[0])
        elif role == "opener":
            interrupted.append(None)
        elif role == "closer":
            rest = interrupted.pop() if interrupted else None
        elif role:
            yield Found(role, found.span())

        if rest and (text := rest.match(source, offset, end)):
            offset = text.end()
            interrupted += [rest] if text["code"] else []
            yield Found("string", (found.start(), offset))


class Code:
    """A source with its comments blanked and its strings filled with quotes. Every byte keeps its offset."""

    def __init__(self, source: bytes, found: Iterable[Found]) -> None:
        self.source, self.literals = source, list(found)
        text = bytearray(source)
        for literal in self.literals:
            start, end = literal.span
            text[start:end] = (b'"' if literal.role == "string" else b" ") * (end - start)
        self.text = bytes(text)

        ends = _balanced_ends(self.text)
        if ends is None:
            ends = _ends_by_indentation(self.text)
            self.literals.append(Found("error", (0, 0)))
        self._ends = ends

    def closing(self, opener: int) -> int:
        """The offset just after the bracket's partner."""
        return self._ends.get(opener, opener + 1)

    def inside(self, opener: int) -> Span:
        end = self.closing(opener)
        return opener + 1, end - 1 if end > opener + 1 and self.text[end - 1] in b")]}" else end

    def statement_end(self, start: int) -> int:
        """The offset just after the next semicolon outside brackets, or that of the bracket which closes the block."""
        while found := _STATEMENT_PART.search(self.text, start):
            if found[0][0] not in _PARTNERS:
                return found.end() if found[0] == b";" else found.start()
            start = self.closing(found.start())
        return len(self.text)

    def level(self, span: Span) -> bytes:
        """The text of a span, with nothing but spaces inside its brackets, all of which are closed."""
        pieces, (offset, end) = list[bytes](), span
        while found := _OPENER.search(self.text, offset, end):
            opener = found.start()
            closed = max(min(self.closing(opener), end), opener + 1)
            emptied = found[0] + bytes([_PARTNERS[found[0][0]]]).rjust(closed - opener - 1)
            pieces += self.text[offset:opener], emptied if closed > opener + 1 else b" "
            offset = closed
        return b"".join([*pieces, self.text[offset:end]])


def with_limits(matches: Iterable[re.Match[bytes]], end: int) -> Iterator[tuple[re.Match[bytes], int]]:
    """Each with the start of the next, or `end`."""
    listed = list(matches)
    return zip(listed, [*(following.start() for following in listed[1:]), end], strict=False)


def shifted(span: Span, by: int) -> Span:
    """From offsets in a level to those in the file."""
    return span[0] + by, span[1] + by


def _balanced_ends(text: bytes) -> dict[int, int] | None:
    ends, opened = {}, []
    for found in _BRACKET.finditer(text):
        offset = found.start()
        if text[offset] in _PARTNERS:
            opened.append(offset)
        elif opened and _PARTNERS[text[opened[-1]]] == text[offset]:
            ends[opened.pop()] = offset + 1
        else:
            return None
    return None if opened else ends


def _ends_by_indentation(text: bytes) -> dict[int, int]:
    """Where a bracket is missing, or one is too many, no block may reach past the lines that are indented under it."""
    ends: dict[int, int] = {}
    opened: list[tuple[int, int]] = []  # each one's offset, and the indentation of its line
    indent = 0
    for found in _BRACKET_OR_INDENT.finditer(text):
        offset = found.start()
        if text[offset] == ord("\n"):
            indent, first = len(found[0]) - 1, text[found.end()]
            while opened and opened[-1][1] >= indent:
                if opened[-1][1] == indent and _PARTNERS[text[opened[-1][0]]] == first:
                    break
                ends[opened.pop()[0]] = offset
        elif text[offset] in _PARTNERS:
            opened.append((offset, indent))
        elif opened and _PARTNERS[text[opened[-1][0]]] == text[offset]:
            opener, outer = opened[-1]
            is_block = text[opener] == ord("{") and _ENDS_LINE.match(text, opener + 1)
            if indent <= outer or not is_block:
                ends[opener], indent = offset + 1, min(indent, outer)
                opened.pop()
    return ends | {opener: len(text) for opener, _ in opened}
