"""Path patterns as git reads them in .gitignore, with `{a,b}` and a leading `./` besides."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from freshdex.core.errors import FreshdexError

_MAX_CHOICES = 256
_BACKSLASH_SEPARATES = os.sep == "\\"
_CHOICE = re.compile(r"\{([^{},]*+,[^{}]*+)\}")

# In brackets: a POSIX class, a character or a range. The bound keeps a run of "[:" from taking quadratic time.
_MEMBER = re.compile(r"\[:([^\]]{0,64}):\]|(\\.|[^\\])(?:-(\\.|[^\]\\]))?", re.DOTALL)
_BRACKETS = re.compile(rf"\[[!^]?+(?>{_MEMBER.pattern})(?:(?!\])(?>{_MEMBER.pattern}))*+\]", re.DOTALL)
# Where the special characters lose their meaning. A bracket that is never closed takes the rest of the pattern.
_QUOTED = re.compile(rf"\\.?|{_BRACKETS.pattern}|\[.*", re.DOTALL)
_TOKEN = re.compile(rf"{_QUOTED.pattern}|.", re.DOTALL)

_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_MATCH_NOTHING = "(?!)"  # git matches nothing with a malformed pattern

_NameMatcher = Callable[[str], object] | None  # None stands for **


@dataclass(frozen=True)
class _Rule:
    """One pattern, with a part for each name between its slashes."""

    parts: tuple[_NameMatcher, ...]
    negated: bool
    folders_only: bool

    def depths(self, names: list[str]) -> Iterable[int]:
        """For each match of the file or a folder above it, the number of names in its path."""
        end = len(names) - 1 if self.folders_only else len(names)

        # Every position that the parts so far can reach, so no pattern takes more than parts x names steps.
        reached: list[int] | range = [0]
        for part in self.parts:
            if part is None:
                reached = range(reached[0], len(names) + 1)
            elif not (reached := [depth + 1 for depth in reached if depth < end and part(names[depth])]):
                break
        return reached


def selector(include: Iterable[str], exclude: Iterable[str]) -> Callable[[str], bool]:
    """A test of whether a file is wanted. With nothing to include, everything is included.

    `exclude` is read as a .gitignore, so no `!` brings back what is below an excluded folder.
    """
    include_rules, exclude_rules = _parse(include), _parse(exclude)

    def wanted(path: str) -> bool:
        if include_rules:
            # As in a sparse checkout, the deepest match decides, so `!` can take out part of an included folder.
            matches = _matches_by_depth(include_rules, path)
            if not matches or not matches[max(matches)]:
                return False
        return not exclude_rules or not any(_matches_by_depth(exclude_rules, path).values())

    return wanted


def readings(patterns: Iterable[str]) -> list[str]:
    """On Windows a backslash may be an escape or a separator, so a pattern that has one is read both ways."""
    if not _BACKSLASH_SEPARATES:
        return list(patterns)
    return [reading for pattern in patterns for reading in dict.fromkeys((pattern, pattern.replace("\\", "/")))]


def _matches_by_depth(rules: list[_Rule], path: str) -> dict[int, bool]:
    """For each depth of the path that a rule matches: whether the last such rule has no `!`."""
    names = _bytewise(path).split("/")
    return {depth: not rule.negated for rule in rules for depth in rule.depths(names)}


def _bytewise(text: str) -> str:
    """One character for each byte, since git's `?` and brackets match a byte."""
    if text.isascii():
        return text
    try:
        return os.fsencode(text).decode("latin-1")
    except UnicodeEncodeError:
        return text  # no file has such a name


def _parse(patterns: Iterable[str]) -> list[_Rule]:
    rules = []
    for pattern in readings(patterns):
        line = _trim(_bytewise(pattern))
        if line and not line.startswith("#"):
            rules += [_compile(choice, negated=line.startswith("!")) for choice in _expand(line.removeprefix("!"))]
    return rules


def _trim(pattern: str) -> str:
    """Drops trailing spaces, except one that a backslash escapes."""
    trimmed = pattern.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    return pattern[: len(trimmed) + 1] if backslashes % 2 else trimmed


def _expand(pattern: str) -> list[str]:
    """The patterns that `{a,b}` stands for."""
    expanded, pending = [], [pattern]
    while pending:
        text = pending.pop()
        masked = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
        if braces := _CHOICE.search(masked):
            start = braces.start(1)
            for choice in braces[1].split(",", _MAX_CHOICES):
                pending.append(text[: braces.start()] + text[start : start + len(choice)] + text[braces.end() :])
                start += len(choice) + 1
        else:
            expanded.append(text)

        if len(expanded) + len(pending) > _MAX_CHOICES:
            raise FreshdexError("bad_pattern", f"A glob may have up to {_MAX_CHOICES} alternatives. Use * instead.")
    return expanded


def _compile(pattern: str, *, negated: bool) -> _Rule:
    folders_only = pattern.endswith("/")
    pattern = pattern.removesuffix("/")
    parts: list[_NameMatcher] = [] if "/" in pattern else [None]

    tokens: list[str] = []
    for token in _TOKEN.finditer(pattern.removeprefix("./").removeprefix("/")):
        if token[0] == "/":
            parts.append(None if _is_globstar(tokens) else _compile_name(tokens))
            tokens = []
        elif token[0] == "\\/":
            parts += _nonempty_parts(tokens)
            tokens = []
        else:
            tokens.append(token[0])
    return _Rule((*parts, *_nonempty_parts(tokens)), negated, folders_only)


def _is_globstar(tokens: list[str]) -> bool:
    return len(tokens) > 1 and set(tokens) == {"*"}


def _nonempty_parts(tokens: list[str]) -> list[_NameMatcher]:
    """Only before a plain slash may `**` stand for no name at all."""
    return [None, _compile_name(["*"])] if _is_globstar(tokens) else [_compile_name(tokens)]


def _compile_name(tokens: list[str]) -> _NameMatcher:
    runs: list[list[str]] = [[]]
    for token in tokens:
        if token == "*":
            runs.append([])
        else:
            runs[-1].append(_translate(token))

    regex, *after_stars = ("".join(run) for run in runs)
    if after_stars:
        # A run between stars takes its first match and is never tried again, so there is no backtracking to explode.
        regex += "".join(f"(?>.*?{run})" for run in after_stars[:-1] if run) + f".*{after_stars[-1]}"
    return re.compile(regex, re.DOTALL).fullmatch


def _translate(token: str) -> str:
    if token == "?":
        return "."
    if token.startswith("["):
        return _translate_brackets(token) if _BRACKETS.fullmatch(token) else _MATCH_NOTHING
    return _MATCH_NOTHING if token == "\\" else re.escape(token[-1])


def _translate_brackets(token: str) -> str:
    negated = token[1] in "!^"
    members = []
    for member in _MEMBER.finditer(token, 2 if negated else 1, len(token) - 1):
        posix_name, first, last = member.groups()
        if posix_name is None:
            low, high = first[-1], (last or first)[-1]
            # A range that runs backwards matches its first character alone.
            members.append(f"{re.escape(low)}-{re.escape(max(low, high))}")
        elif posix_name in _POSIX_CLASSES:
            members.append(_POSIX_CLASSES[posix_name])
        else:
            return _MATCH_NOTHING
    return f"[{'^' if negated else ''}{''.join(members)}]"
