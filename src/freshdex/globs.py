"""Path patterns as .gitignore and `rg -g` spell them."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate

from freshdex.model import FreshdexError

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_CHOICES = 256

_Part = Callable[[str], object] | None  # None stands for **


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a relative path, or a folder above it, matches any pattern. One with no slash matches at any depth."""
    compiled = [_compile(choice) for pattern in patterns for choice in _expand(pattern) if choice.strip("/")]

    def matches(path: str) -> bool:
        names = path.split("/")
        return any(_match(parts, names) for parts in compiled)

    return matches


def selector(include: Iterable[str], exclude: Iterable[str]) -> Callable[[str], bool]:
    """Whether a path is wanted. With nothing to include, everything is included."""
    include = list(include)
    included, excluded = matcher(include), matcher(exclude)
    return lambda path: (not include or included(path)) and not excluded(path)


def _expand(pattern: str) -> list[str]:
    done, todo = [], [pattern]
    while todo:
        each = todo.pop()
        if found := _CHOICE.search(each):
            todo += [each[: found.start()] + choice + each[found.end() :] for choice in found[1].split(",")]
        else:
            done.append(each)
        if len(done) + len(todo) > _MAX_CHOICES:
            raise FreshdexError("bad_pattern", f"A glob may have up to {_MAX_CHOICES} alternatives. Use * instead.")
    return done


def _compile(pattern: str) -> list[_Part]:
    anchored = "/" in pattern.rstrip("/")
    names = pattern.removeprefix("./").strip("/").split("/")
    if pattern.endswith("/"):
        names.append("*")
    elif names[-1] == "**":
        names[-1] = "*"
    parts = [None if name == "**" else re.compile(translate(name.replace("[^", "[!"))).match for name in names]
    return [*parts] if anchored else [None, *parts]


def _match(parts: list[_Part], names: list[str]) -> bool:
    # Every position that the parts so far can reach, so no pattern takes more than parts x names steps.
    reached: list[int] = [0]
    for part in parts:
        if part is None:
            reached = list(range(reached[0], len(names) + 1))
        elif not (reached := [at + 1 for at in reached if at < len(names) and part(names[at])]):
            return False
    return True
