"""Edits to JSON with comments that leave every other character as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")
_TOKEN = re.compile(r"\S")


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int


def loads(text: str) -> Any:
    """Raises ValueError, with the line, if it is not JSON."""
    return json.loads(_blank(_LAST_COMMA, _blank(_COMMENT, _started(text))))


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Sets a member, and makes the objects above it that are missing."""
    text = _started(text)
    bare = _blank(_COMMENT, text)
    brace, members, depth = _descend(bare, path)
    for key in reversed(path[depth + 1 :]):
        value = {key: value}
    found = re.search(r"^[ \t]+(?=\")", bare, re.MULTILINE)
    unit = found[0] if found else "  "
    margin = "\n" + unit * (depth + 1)
    written = json.dumps(value, indent=unit).replace("\n", margin)
    if member := _find(members, path[depth]):
        return text[: member.value] + written + text[member.end :]
    # A first member needs no comma before it, so nothing that is there has to change.
    after = "," if members else "\n" + unit * depth if text[brace + 1] == "}" else ""
    return f"{text[: brace + 1]}{margin}{json.dumps(path[depth])}: {written}{after}{text[brace + 1 :]}"


def remove(text: str, path: Sequence[str]) -> str:
    """Takes a member out, and any object above it that is left with nothing in it, not even a comment."""
    bare = _blank(_COMMENT, text)
    brace, members, depth = _descend(bare, path)
    if depth < len(path) - 1 or not (member := _find(members, path[depth])):
        return text
    start = len(text[: member.start].rstrip())
    if bare[start - 1] != text[start - 1] and "\n" in text[start : member.start]:
        start = text.index("\n", start) + 1  # the line break that ends a comment must stay
    head, tail = text[:start], text[member.end :]
    if bare[following := _next(bare, member.end)] == ",":
        tail = text[member.end : following] + text[following + 1 :]
    elif (previous := len(bare[:start].rstrip()) - 1) > brace:
        head = text[:previous] + text[previous + 1 : start]
    if len(head) > brace + 1 or not tail.lstrip().startswith("}"):
        return head + tail
    return remove(head + tail, path[:-1]) if depth else head + tail.lstrip()


def _started(text: str) -> str:
    """A file that is empty, or holds only comments, stands for an empty object."""
    return text if _blank(_COMMENT, text).strip() else text + "\n" * bool(text.rpartition("\n")[2]) + "{}\n"


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of what matches outside strings, so that every position stays."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _next(bare: str, at: int) -> int:
    found = _TOKEN.search(bare, at)
    return found.start() if found else len(bare)


def _find(members: list[_Member], key: str) -> _Member | None:
    return next((member for member in reversed(members) if member.key == key), None)  # of two, the last counts


def _descend(bare: str, path: Sequence[str]) -> tuple[int, list[_Member], int]:
    """The deepest object on the way to `path`: its opening brace, its members and its depth."""
    strict, decode = _blank(_LAST_COMMA, bare), json.JSONDecoder().raw_decode
    brace, depth = _next(strict, 0), 0
    while True:
        members, at = [], _next(strict, brace + 1)
        while strict[at] != "}":
            key, end = decode(strict, at)
            value = _next(strict, _next(strict, end) + 1)
            members.append(_Member(key, at, value, decode(strict, value)[1]))
            at = _next(strict, members[-1].end)
            at = _next(strict, at + 1) if strict[at] == "," else at
        inner = _find(members, path[depth])
        if depth == len(path) - 1 or not inner or strict[inner.value] != "{":
            return brace, members, depth
        brace, depth = inner.value, depth + 1
