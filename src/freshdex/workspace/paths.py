"""Paths relative to a root, where "" is the root itself, and the checks on a folder that is to be a root."""

import os
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.spelling import real_path, same_path, similar
from freshdex.core.system import state_dir


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def self_and_parents(path: str) -> Iterator[str]:
    """The path, then each folder above it, without the root."""
    while path:
        yield path
        path = parent(path)


def covers(paths: Container[str], path: str) -> bool:
    """Whether `path` is at or below one of `paths`."""
    return "" in paths or any(ancestor in paths for ancestor in self_and_parents(path))


def outermost(paths: Iterable[str]) -> set[str]:
    """The paths that are not below another of them."""
    candidates = set(paths)
    return {path for path in candidates if not (path and covers(candidates, parent(path)))}


def below(root: Path, path: Path) -> str | None:
    """`path` relative to `root`, or None if it is outside."""
    return "/".join(path.parts[len(root.parts) :]) if path.is_relative_to(root) else None


def state_dir_below(root: Path) -> str | None:
    """Where our own state is, if it is in this root. Indexing it would never end."""
    return below(root, Path(real_path(state_dir())))


def existing(path: str | Path) -> Path:
    """The real path of a file or folder that the user named."""
    try:
        return Path(real_path(path, strict=True))
    except (FileNotFoundError, NotADirectoryError):
        cure = advice(Path(Path(path).anchor), path)
        raise FreshdexError("not_found", f"{str(path)!r} does not exist. {cure}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "Not a valid path")
        raise FreshdexError("bad_root", f"Cannot use {str(path)[:300]!r}: {reason}. Check the path.") from None


def advice(root: Path, missing: str | Path) -> str:
    """What to do about a path that does not exist. It names nothing outside `root`."""
    relative = below(root, root / missing)
    if relative and (found := similar(root, relative)):
        shown = os.path.join(root, found) if os.path.isabs(missing) else found.replace(os.sep, "/")
        return f"Did you mean {shown!r}?"
    return "Check the path."


def is_gone(root: Path) -> bool:
    """Whether no request can lead to this root any more: it is no folder, or is now spelled otherwise."""
    return not root.is_dir() or (str(root) != (real := real_path(root)) and same_path(str(root), real))


def too_broad(folder: Path) -> bool:
    """Whether it is the top of a disk or the home folder, neither of which is indexed."""
    return folder == folder.parent or same_path(str(folder), os.path.realpath(os.path.expanduser("~")))


def as_root(path: str | Path) -> Path:
    """The real path of a folder that may be indexed."""
    root = existing(path)
    if not root.is_dir():
        raise FreshdexError("bad_root", f"{str(path)!r} is not a folder. Give the path of a project.")
    if too_broad(root):
        description = "the whole disk" if root == root.parent else "your home folder"
        raise FreshdexError("bad_root", f"{root} is {description}, which is not indexed. Give the path of a project.")
    if os.path.samefile(root, state_dir()):
        raise FreshdexError("bad_root", f"{root} holds freshdex's own state. Set FRESHDEX_HOME to another folder.")
    return root
