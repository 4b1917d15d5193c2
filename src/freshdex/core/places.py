"""Where a request searches: repositories, paths and kinds of file."""

import re
from dataclasses import dataclass

KINDS = ("code", "test", "docs", "config")


@dataclass(frozen=True)
class Where:
    """Which repositories, and which parts of them. `paths` and `root` are absolute, unless `repos` or `root` is set."""

    paths: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    root: str | None = None


def file_and_line(text: str) -> tuple[str, int] | None:
    """From FILE:LINE, also as search prints a place (FILE:10-20) and as compilers do (FILE:10:5)."""
    place = re.fullmatch(r"(?s)(.+?):([0-9]{1,12})(?:[-:][0-9]+)?:?", text)
    return (place[1], int(place[2])) if place else None
