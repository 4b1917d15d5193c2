"""Where a request searches: repositories, paths and kinds of file."""

from dataclasses import dataclass

KINDS = ("code", "test", "docs", "config")


@dataclass(frozen=True)
class Where:
    """Which repositories, and which parts of them. `paths` and `root` are absolute, unless `repos` or `root` is set."""

    paths: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    root: str | None = None
