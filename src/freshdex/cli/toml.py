"""Edits to TOML that keep its comments and layout."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from freshdex.core.errors import FreshdexError

loads = tomllib.loads


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Sets a key in a table that exists, or adds a table."""
    wanted = loads(text)
    table = wanted
    for key in path[:-1]:
        table = table.setdefault(key, {})
    is_new, table[path[-1]] = path[-1] not in table, value
    if is_new and isinstance(value, dict):
        # At the end, where it parts no comment from what it is about. TOML forbids that only below an inline table.
        added = tomlkit.dumps({key: _inline(item) for key, item in value.items()})
        gap = "\n" * bool(text)
        with suppress(FreshdexError):
            return _checked(f"{text}{gap}[{'.'.join(path)}]\n{added}", wanted)
    document = tomlkit.parse(text)
    _table(document, path)[path[-1]] = _inline(value)
    return _checked(tomlkit.dumps(document), wanted)


def extend(text: str, path: Sequence[str], items: Sequence[str]) -> str:
    """Adds to the end of an array that exists."""
    wanted, document = loads(text), tomlkit.parse(text)
    for settings in (wanted, document):
        _table(settings, path)[path[-1]].extend(items)
    return _checked(tomlkit.dumps(document), wanted)


def remove(text: str, path: Sequence[str]) -> str:
    """Takes a table out."""
    wanted = loads(text)
    del _table(wanted, path)[path[-1]]
    # By its lines if we can: to tomlkit, the comments above the next table belong to this one.
    header = re.escape(".".join(path))
    lines = rf"(?m)(?:\A|\n)\[{header}(?:\.\w+)?\].*(?:(?:\n[ \t\r]*(?:#.*)?$)*+\n[ \t]*+[^\[#\s].*)*\n?"
    with suppress(FreshdexError):
        return _checked(re.sub(lines, lambda found: _seam(text, found), text), wanted)
    document = tomlkit.parse(text)
    del _table(document, path)[path[-1]]
    return _checked(tomlkit.dumps(document), wanted)


def _seam(text: str, found: re.Match[str]) -> str:
    """The line break that is needed if other lines stand on both sides."""
    return "\n" * (found.start() > 0 and found.end() < len(text) and text[found.start() - 1] != "\n")


def _table(document: Any, path: Sequence[str]) -> Any:
    for key in path[:-1]:
        document = document[key]
    return document


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table: InlineTable = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _checked(text: str, wanted: dict[str, Any]) -> str:
    """The edited text, if it means just what it should."""
    with suppress(tomllib.TOMLDecodeError):
        if _filled(loads(text)) == _filled(wanted):
            return text
    raise FreshdexError("bad_settings", "Its layout cannot be edited safely. Change it by hand; see `install --print`.")


def _filled(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != {}}
