"""What a registered repository may be called, in a user's list and a team's alike. Names ignore letter case."""

import re
from collections.abc import Iterable
from itertools import count
from typing import Protocol, TypeVar

from freshdex.core.errors import FreshdexError

_NAME = re.compile(r"\w[\w.@+-]{0,99}")


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)


def used_names(known: Iterable[Named]) -> set[str]:
    return {repo.name.casefold() for repo in known}


def find(known: Iterable[T], name: str) -> T:
    for repo in known:
        if repo.name.casefold() == name.casefold():
            return repo
    raise FreshdexError("not_found", f"No repository is named {name[:120]!r}. `freshdex repos list` shows the names.")


def check(name: str | None) -> None:
    if name is not None and not _NAME.fullmatch(name):
        message = f"{name[:120]!r} cannot be a name. Use up to 100 letters, digits and . _ @ + -, a letter first."
        raise FreshdexError("bad_request", message)


def check_free(name: str | None, others: Iterable[Named]) -> None:
    if name and name.casefold() in used_names(others):
        raise FreshdexError("bad_request", f"The name {name!r} is taken. Choose another, or remove that repository.")


def sanitize(text: str) -> str:
    """A valid name that is made from any text."""
    return re.sub(r"[^\w.@+-]+", "-", text).lstrip(".@+-")[:90] or "repo"


def unused(suggestion: str, others: Iterable[Named]) -> str:
    """A name like `suggestion`, with a number if that is taken."""
    stem, used = sanitize(suggestion), used_names(others)
    candidates = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in candidates if name.casefold() not in used)
