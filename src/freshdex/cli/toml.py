"""Edits to TOML that keep its comments and layout."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import tomlkit

from freshdex.core.errors import FreshdexError

loads = tomllib.loads


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Sets a key in a table that exists, or adds a table."""
    expected = loads(text)
    table = expected
    for key in path[:-1]:
        table = table.setdefault(key, {})
    is_new = path[-1] not in table
    table[path[-1]] = value

    if is_new and isinstance(value, dict):
        # Appended, so that it separates no comment from its subject. TOML forbids that only below an inline table.
        body = tomlkit.dumps({key: _inline(item) for key, item in value.items()})
        gap = "\n" if text else ""
        with suppress(FreshdexError):
            return _verified(f"{text}{gap}[{'.'.join(path)}]\n{body}", expected)

    document = tomlkit.parse(text)
    _parent_table(document, path)[path[-1]] = _inline(value)
    return _verified(tomlkit.dumps(document), expected)


def extend(text: str, path: Sequence[str], items: Sequence[str]) -> str:
    """Adds to the end of an array that exists."""
    expected, document = loads(text), tomlkit.parse(text)
    for settings in (expected, document):
        _parent_table(settings, path)[path[-1]].extend(items)
    return _verified(tomlkit.dumps(document), expected)


def remove(text: str, path: Sequence[str]) -> str:
    """Takes a table out."""
    expected = loads(text)
    del _parent_table(expected, path)[path[-1]]

    # Deleting its lines is tried first, as tomlkit would also delete the comments above the next table.
    header = re.escape(".".join(path))
    table_lines = rf"(?m)(?:\A|\n)\[{header}(?:\.\w+)?\].*(?:(?:\n[ \t\r]*(?:#.*)?$)*+\n[ \t]*+[^\[#\s].*)*\n?"
    with suppress(FreshdexError):
        return _verified(re.sub(table_lines, lambda match: _joining_newline(text, match), text), expected)

    document = tomlkit.parse(text)
    del _parent_table(document, path)[path[-1]]
    return _verified(tomlkit.dumps(document), expected)


def _joining_newline(text: str, match: re.Match[str]) -> str:
    """The line break that is needed if other lines stand on both sides."""
    return "\n" if match.start() > 0 and match.end() < len(text) and text[match.start() - 1] != "\n" else ""


def _parent_table(document: Any, path: Sequence[str]) -> Any:
    for key in path[:-1]:
        document = document[key]
    return document


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _verified(text: str, expected: dict[str, Any]) -> str:
    """The edited text, if it parses to the expected settings."""
    with suppress(tomllib.TOMLDecodeError):
        if _without_empty_tables(loads(text)) == _without_empty_tables(expected):
            return text
    raise FreshdexError("bad_settings", "Its layout cannot be edited safely. Change it by hand; see `install --print`.")


def _without_empty_tables(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != {}}
