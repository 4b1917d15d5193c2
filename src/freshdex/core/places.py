"""Where a request looks."""

from dataclasses import dataclass

KINDS = ("code", "test", "docs", "config")


# What is asked.


@dataclass(frozen=True)
class Where:
    """Which repositories, and which parts of them. `paths` and `root` are absolute, unless `repos` or `root` is set."""

    paths: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    root: str | None = None
