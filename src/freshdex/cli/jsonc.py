"""Edits to JSON with comments that leave every other character as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[}}\]])")
_NON_SPACE = re.compile(r"\S")


class _Member(NamedTuple):
    """A key of an object, and the member's positions in the text."""

    key: str
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Raises ValueError, with the line, if it is not JSON."""
    return json.loads(_blank_out(_TRAILING_COMMA, _blank_out(_COMMENT, _or_empty_object(text))))


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Sets a member, and makes the objects above it that are missing."""
    text = _or_empty_object(text)
    uncommented = _blank_out(_COMMENT, text)
    brace, members, depth = _deepest_object(uncommented, path)
    for key in reversed(path[depth + 1 :]):
        value = {key: value}

    match = re.search(r"^[ \t]+(?=\")", uncommented, re.MULTILINE)
    indent = match[0] if match else "  "
    new_line = "\n" + indent * (depth + 1)
    serialized = json.dumps(value, indent=indent).replace("\n", new_line)
    if member := _find_member(members, path[depth]):
        return text[: member.value_start] + serialized + text[member.end :]

    # A first member needs no comma before it, so nothing that is there has to change.
    before_brace = "\n" + indent * depth if text[brace + 1] == "}" else ""
    separator = "," if members else before_brace
    return f"{text[: brace + 1]}{new_line}{json.dumps(path[depth])}: {serialized}{separator}{text[brace + 1 :]}"


def remove(text: str, path: Sequence[str]) -> str:
    """Takes a member out, and any object above it that is left with nothing in it, not even a comment."""
    uncommented = _blank_out(_COMMENT, text)
    brace, members, depth = _deepest_object(uncommented, path)
    if depth < len(path) - 1 or not (member := _find_member(members, path[depth])):
        return text

    start = len(text[: member.start].rstrip())
    if uncommented[start - 1] != text[start - 1] and "\n" in text[start : member.start]:
        start = text.index("\n", start) + 1  # the line break that ends a comment must stay
    head, tail = text[:start], text[member.end :]

    # One comma goes with it: the one after it, or else the one before it.
    if uncommented[following := _skip_space(uncommented, member.end)] == ",":
        tail = text[member.end : following] + text[following + 1 :]
    elif (previous := len(uncommented[:start].rstrip()) - 1) > brace:
        head = text[:previous] + text[previous + 1 : start]

    if len(head) > brace + 1 or not tail.lstrip().startswith("}"):
        return head + tail
    return remove(head + tail, path[:-1]) if depth else head + tail.lstrip()


def _or_empty_object(text: str) -> str:
    """A file that is empty, or holds only comments, stands for an empty object."""
    if _blank_out(_COMMENT, text).strip():
        return text
    return text + "{}\n" if text.endswith("\n") or not text else text + "\n{}\n"


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of what matches outside strings, so that every position stays."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _skip_space(uncommented: str, position: int) -> int:
    match = _NON_SPACE.search(uncommented, position)
    return match.start() if match else len(uncommented)


def _find_member(members: list[_Member], key: str) -> _Member | None:
    return next((member for member in reversed(members) if member.key == key), None)  # of two, the last counts


def _deepest_object(uncommented: str, path: Sequence[str]) -> tuple[int, list[_Member], int]:
    """The deepest object on the way to `path`: its opening brace, its members and its depth."""
    strict, decode = _blank_out(_TRAILING_COMMA, uncommented), json.JSONDecoder().raw_decode
    brace, depth = _skip_space(strict, 0), 0
    while True:
        members, position = [], _skip_space(strict, brace + 1)
        while strict[position] != "}":
            key, key_end = decode(strict, position)
            value_start = _skip_space(strict, _skip_space(strict, key_end) + 1)
            members.append(_Member(key, position, value_start, decode(strict, value_start)[1]))
            position = _skip_space(strict, members[-1].end)
            position = _skip_space(strict, position + 1) if strict[position] == "," else position

        inner = _find_member(members, path[depth])
        if depth == len(path) - 1 or not inner or strict[inner.value_start] != "{":
            return brace, members, depth
        brace, depth = inner.value_start, depth + 1
