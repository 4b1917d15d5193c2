"""Paths below a root, where "" is the root itself, and what may be a root."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.system import state_dir


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it, without the root."""
    while path:
        yield path
        path = parent(path)


def covers(paths: Container[str], path: str) -> bool:
    """Whether `path` is at or below one of `paths`."""
    return "" in paths or any(each in paths for each in lineage(path))


def outermost(paths: Iterable[str]) -> set[str]:
    """Those that are not below another."""
    given = set(paths)
    return {path for path in given if not (path and covers(given, parent(path)))}


def below(root: Path, path: Path) -> str | None:
    """`path` relative to `root`, or None if it is outside."""
    return "/".join(path.parts[len(root.parts) :]) if path.is_relative_to(root) else None


def state_below(root: Path) -> str | None:
    """Where our own state is, if it is in this root. Indexing it would never end."""
    return below(root, state_dir().resolve())


def existing(path: str | Path) -> Path:
    """The real path of a file or folder that the user named."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except (FileNotFoundError, NotADirectoryError):
        raise FreshdexError("not_found", f"{str(path)!r} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "Not a valid path")
        raise FreshdexError("bad_root", f"Cannot use {str(path)[:300]!r}: {reason}. Check the path.") from None


def too_broad(folder: Path) -> bool:
    return folder == folder.parent or str(folder) == os.path.realpath(os.path.expanduser("~"))


def as_root(path: str | Path) -> Path:
    """The real path of a folder that may be indexed."""
    root = existing(path)
    if not root.is_dir():
        raise FreshdexError("bad_root", f"{str(path)!r} is not a folder. Give the path of a project.")
    if too_broad(root):
        what = "the whole disk" if root == root.parent else "your home folder"
        raise FreshdexError("bad_root", f"{root} is {what}, which is not indexed. Give the path of a project.")
    if os.path.samefile(root, state_dir()):
        raise FreshdexError("bad_root", f"{root} holds freshdex's own state. Set FRESHDEX_HOME to another folder.")
    return root
