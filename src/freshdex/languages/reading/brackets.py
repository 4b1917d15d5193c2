"""Matching brackets, and searching between them."""

import re
from collections.abc import Iterator
from functools import cache

from freshdex.languages.base import Span, regex

SPACE = b" \t\n\r\f\\"  # a backslash continues a line
_OPENERS = dict(zip(b")]}>", b"([{<", strict=True))
_CLOSERS = dict(zip(b"([{<", b")]}>", strict=True))
_MAX_TYPE_ARGUMENTS = 2000  # bytes. Past this, a "<" is taken for an operator.
_MAX_BRACKETS = 200_000  # bytes. Past this, a closing bracket is taken to have no partner.
_MAX_DEPTH = 200  # likewise
_NOT_SPACE = regex(rb"[^\s\\]")
_ANGLE = regex(rb"<|(?<![-=])>")


def skip_back(code: bytes, offset: int) -> int:
    """Where the white space that ends at `offset` begins."""
    while offset > 0 and code[offset - 1] in SPACE:
        offset -= 1
    return offset


def strip(code: bytes, start: int, end: int) -> Span:
    first = _NOT_SPACE.search(code, start, end)
    return (first.start(), skip_back(code, end)) if first else (start, start)


def opening(code: bytes, end: int, closer: int = 0) -> int | None:
    """The offset of the bracket that the one just before `end` closes, or that `closer` would close there."""
    closer, depth, offset = closer or code[end - 1], 1, end - 1
    lowest = max(end - (_MAX_TYPE_ARGUMENTS if closer == ord(">") else _MAX_BRACKETS), 0)
    while depth > 0:
        start = code.rfind(_OPENERS[closer], lowest, offset)
        if start < 0 or depth > _MAX_DEPTH:
            return None
        depth += code.count(closer, start, offset) - 1
        if closer == ord(">"):
            depth -= code.count(b"->", start, offset) + code.count(b"=>", start, offset)
        offset = start
    return offset


def closing(code: bytes, start: int, limit: int) -> int | None:
    """The offset just after the bracket that closes the one at `start`."""
    opener = code[start]
    if opener == ord("<"):
        return _closing_angle(code, start, min(limit, start + _MAX_TYPE_ARGUMENTS))

    depth, offset = 1, start + 1
    while depth:
        end = code.find(_CLOSERS[opener], offset, limit)
        if end < 0 or depth > _MAX_DEPTH:
            return None
        depth += code.count(opener, offset, end) - 1
        offset = end + 1
    return offset


def _closing_angle(code: bytes, start: int, limit: int) -> int | None:
    if code[start + 1 : start + 2] in b"=<-" or code[start - 1 : start + 2] in (b" < ", b" <\n", b"<< "):
        return None  # an operator

    depth = 0
    for angle in _ANGLE.finditer(code, start, limit):
        depth += 1 if angle[0] == b"<" else -1
        if not depth:
            return angle.end()
    return None


@cache
def _or_bracket(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(b"(?P<wanted>" + pattern + rb")|[(\[{<]")


def find_all(code: bytes, pattern: bytes, start: int, end: int) -> Iterator[Span]:
    """The matches of a pattern that are outside all brackets. It may match an opening bracket, but not nothing."""
    search = _or_bracket(pattern).search
    while found := search(code, start, end):
        start = found.end()
        if found.lastgroup == "wanted":
            yield found.span()
        if code[start - 1] in _CLOSERS:
            start = closing(code, start - 1, end) or start


def find(code: bytes, pattern: bytes, start: int, end: int) -> Span | None:
    return next(find_all(code, pattern, start, end), None)


def split(code: bytes, start: int, end: int, separator: bytes = b",") -> list[Span]:
    """The parts between separators, stripped, without the empty ones."""
    parts = []
    for cut_start, cut_end in [*find_all(code, separator, start, end), (end, end)]:
        part = strip(code, start, cut_start)
        if part[0] < part[1]:
            parts.append(part)
        start = cut_end
    return parts


def inside(code: bytes, start: int, limit: int) -> Span:
    """What is between the bracket at `start` and its partner."""
    return start + 1, (closing(code, start, limit) or limit + 1) - 1


def skip(code: bytes, prefix: re.Pattern[bytes], start: int, end: int) -> int:
    """Past any number of prefixes, such as modifiers and annotations. One that ends in a bracket takes in its pair."""
    start = strip(code, start, end)[0]
    while found := prefix.match(code, start, end):
        start = found.end()
        if code[start - 1] in _CLOSERS:
            start = closing(code, start - 1, end) or start
        start = strip(code, start, end)[0]
    return start
