"""Reads settings from config.toml, from variables and flags, and from a .freshdex.toml."""

import json
import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import REPO_SETTINGS, RepoSettings, Settings
from freshdex.core.system import config_path
from freshdex.workspace.decoding import decode_settings

MAX_SETTINGS_BYTES = 1 << 20
# What comes along when settings are pasted from a web page or a chat, and how to mend it.
_PASTE_ADVICE = {
    "\u00a0": "It holds a no-break space; type a plain one.",
    "\u201c": "It holds a curly quote; type a plain one.",
    "\u2018": "It holds a curly quote; type a plain one.",
    "```": "It holds a Markdown code fence; delete the lines with ```.",
}


class Key(NamedTuple):
    name: str
    default: Any
    choices: tuple[str, ...]


def overrides(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The FRESHDEX_SECTION__KEY variables, as {"section.key": value}."""
    return {
        name.removeprefix("FRESHDEX_").lower().replace("__", ".", 1): value
        for name, value in environ.items()
        if name.startswith("FRESHDEX_") and "__" in name
    }


def load(flags: Mapping[str, Any] | None = None) -> Settings:
    """The user's settings. `flags` are {"section.key": value}, and win over variables, which win over the file."""
    settings, path = Settings(), config_path()
    for source, values in (
        (str(path), dict(_read_toml(path))),
        ("the FRESHDEX_ variables", overrides()),
        ("the flags", flags or {}),
    ):
        for name, value in values.items():
            section, _, key = name.partition(".")
            if name not in known_keys():
                raise FreshdexError("bad_settings", f"Unknown setting {name!r} in {source}. {_suggest_key(name)}")

            converted = _convert(known_keys()[name], value, f"{name} in {source}")
            new_section = getattr(settings, section)._replace(**{key: converted})
            settings = replace(settings, **{section: new_section})
    return settings


def load_repo(root: Path) -> RepoSettings:
    """The settings in a folder's .freshdex.toml. Anything that may be meant as a refusal counts as one."""
    path = root / REPO_SETTINGS
    if path.is_symlink():
        return RepoSettings(allow_remote=False, warnings=(f"{REPO_SETTINGS} is a link, which is not followed.",))

    allowed = {spec.name: spec for spec in _keys(RepoSettings) if spec.name != "warnings"}
    patterns: dict[str, Any] = {}
    warnings: list[str] = []
    allow_remote = True

    for name, value in _read_toml(path):
        key = name.removeprefix("index.")
        if key == "allow_remote":
            allow_remote &= _convert(allowed[key], value, f"{name} in {path}")
        elif key in allowed:
            patterns[key] = _convert(allowed[key], value, f"{name} in {path}")
        elif _resembles_allow_remote(name, value):
            allow_remote = False
            warnings.insert(0, f"{REPO_SETTINGS}: {name!r} is taken to mean allow_remote = false. Spell it so.")
        else:
            warnings.append(f"{REPO_SETTINGS}: {name!r} is ignored. A repository may set: {', '.join(allowed)}.")
    return RepoSettings(**patterns, allow_remote=allow_remote, warnings=tuple(warnings[:5]))


def _resembles_allow_remote(name: str, value: Any) -> bool:
    """A refusal that is misspelled, or in another table, must not send the code."""
    from difflib import get_close_matches

    for table in value if isinstance(value, list) else [value]:
        if isinstance(table, dict) and any(_resembles_allow_remote(key, inner) for key, inner in table.items()):
            return True
    letters = re.sub("[^a-z]", "", name.lower().rpartition(".")[2])
    return "remote" in name.lower() or bool(get_close_matches(letters, ["allowremote"], cutoff=0.75))


@cache
def known_keys() -> dict[str, Key]:
    """Each setting, by "section.key"."""
    sections = vars(Settings())
    return {f"{name}.{key.name}": key for name, section in sections.items() for key in _keys(type(section))}


def _keys(section: Any) -> list[Key]:
    return [
        Key(name, default, get_args(section.__annotations__[name]) if isinstance(default, str) else ())
        for name, default in section._field_defaults.items()
    ]


def _read_toml(path: Path) -> list[tuple[str, Any]]:
    """A settings file as ("section.key", value), with keys in lower case. So a key may come twice."""
    try:
        if not path.is_file():
            return []
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        raise FreshdexError("bad_settings", f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_SETTINGS_BYTES:
        raise FreshdexError("bad_settings", f"{path} must be a text file of at most 1 MiB.")

    import tomllib

    text = decode_settings(data, errors="replace").text
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cure = next((advice for mark, advice in _PASTE_ADVICE.items() if mark in text), "Correct it and try again.")
        raise FreshdexError("bad_settings", f"{path} is not valid TOML: {error}. {cure}") from error

    flat: dict[str, Any] = {}
    for name, value in tables.items():
        is_section = isinstance(value, dict) and name.lower() != "languages"  # whose keys are globs
        flat |= {f"{name}.{key}": item for key, item in value.items()} if is_section else {name: value}

    for name, value in flat.items():
        if "\ufffd" in str(value):
            raise FreshdexError("bad_settings", f"{name} in {path} is in a legacy encoding. Save the file as UTF-8.")
    return [(name.lower(), value) for name, value in flat.items()]


def _convert(spec: Key, value: Any, label: str) -> Any:
    """`value` as the type of the field's default. Text is accepted for every type, as variables give nothing else."""
    default = spec.default
    result: Any
    if isinstance(default, bool):
        expected, result = "true or false", {"true": True, "false": False}.get(str(value).lower())
    elif isinstance(default, int | float):
        allows_zero = not default or spec.name == "idle_seconds"
        expected = "a whole number" if isinstance(default, int) else "a number"
        expected += ", 0 or more" if allows_zero else " above 0"
        try:
            result = type(default)(str(value))
        except ValueError:
            result = -1
        result = result if 0 < result < math.inf or (allows_zero and result == 0) else None
    elif spec.name == "languages":
        expected, result = 'a table from globs to languages, such as {"*.inc" = "php"}', _parse_table(value)
    elif isinstance(default, tuple):
        expected, items = "a list of strings", _parse_list(value) if isinstance(value, str) else value
        if spec.name == "allowed_hosts" and isinstance(value, str) and isinstance(items, list):
            items = [host for item in items for host in str(item).split()]  # no host's name holds a space
        result = tuple(items) if isinstance(items, list) and all(isinstance(item, str) for item in items) else None
    elif choices := spec.choices:
        expected, result = (
            f"one of: {', '.join(choices)}",
            next((choice for choice in choices if choice == str(value).lower()), None),
        )
    else:
        expected, result = "a string", value if isinstance(value, str) else None

    if result is None:
        raise FreshdexError("bad_settings", f"{label} must be {expected}.")
    return result


def _parse_list(text: str) -> Any:
    """A list given as text: a JSON or TOML array, or items between commas or line ends. Braces protect a comma."""
    if not re.match(r"""\s*\[\s*(["']|\]\s*$)""", text):
        # Settings written for 0.1 may rely on a space to split. Where that is plainly meant, their files stay out.
        text = re.sub(r"(?<=/) +| +(?=\*\.)", ",", text)
        items = (item.strip() for item in re.findall(r"(?:\\.|\{[^{}]*\}|[^,\r\n])+", text))
        return [item for item in items if item]
    return _parse_literal(text)


def _parse_literal(text: str) -> Any:
    import tomllib

    for parse in (json.loads, lambda literal: tomllib.loads(f"value = {literal.strip()}")["value"]):
        with suppress(ValueError, RecursionError):
            return parse(text)
    return None


def _parse_table(value: Any) -> tuple[tuple[str, str], ...] | None:
    """As text, it is a JSON or TOML table, or `key=value` between commas."""
    if isinstance(value, str) and re.match(r"""\s*\{\s*["'}]""", value):
        value = _parse_literal(value)
    elif isinstance(value, str):
        value = [[part.strip() for part in str(item).rsplit("=", 1)] for item in _parse_list(value) or ()]

    try:
        table = dict(value)
    except (TypeError, ValueError):
        return None
    return tuple(table.items()) if all(isinstance(part, str) and part for part in (*table, *table.values())) else None


def _suggest_key(name: str) -> str:
    from difflib import get_close_matches

    matches = get_close_matches(name, known_keys(), n=1)
    return f"Did you mean {matches[0]!r}?" if matches else "Remove it; docs/settings.md lists the settings."
