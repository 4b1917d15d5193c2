"""One installed package, and its files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from freshdex.workspace import decoding

_MAX_MANIFEST_BYTES = 16 << 20
_NOT_ITS_OWN = frozenset({"node_modules", ".git", "target", "__pycache__"})


class Package(NamedTuple):
    family: str  # of the languages that import it
    name: str
    version: str
    folder: Path  # the real one, from which its files' paths start
    modules: tuple[str, ...]  # what an import of it begins with
    requires: tuple[str, ...] = ()  # the names of other packages
    is_declared: bool = False  # by the project itself
    listed: tuple[str, ...] | None = None  # its files, where it shares its folder with other packages

    def provides(self, module: str) -> bool:
        return any(module == own or module.startswith((f"{own}/", f"{own}.", f"{own}::")) for own in self.modules)

    def files(self) -> Iterator[str]:
        if self.listed is not None:
            yield from self.listed
            return
        for folder, subfolders, names in os.walk(self.folder):
            subfolders[:] = sorted(name for name in subfolders if name not in _NOT_ITS_OWN)
            below = folder[len(str(self.folder)) + 1 :].replace(os.sep, "/")
            yield from (f"{below}/{name}" if below else name for name in sorted(names))


@dataclass
class Installed:
    packages: dict[tuple[Path, str], Package] = field(default_factory=dict)  # by folder and name
    missing: dict[str, None] = field(default_factory=dict)  # what the project needs and this machine lacks
    visited: set[str] = field(default_factory=set)

    def add(self, package: Package) -> None:
        known = self.packages.setdefault((package.folder, package.name), package)
        if package.is_declared and not known.is_declared:
            self.packages[package.folder, package.name] = package

    def is_new(self, place: str) -> bool:
        """True the first time that a place is looked at."""
        is_new = place not in self.visited
        self.visited.add(place)
        return is_new


def read_text(file: Path) -> str:
    """Empty if it cannot be read."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _MAX_MANIFEST_BYTES:
            return decoding.decode_settings(file.read_bytes(), "replace").text
    return ""


def subfolders(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry.path) for entry in entries if os.path.isdir(entry))
    return []


def is_plain_path(path: str) -> bool:
    """Whether it stays below the folder that it is joined to."""
    return not (os.path.isabs(path) or ".." in path.split("/") or any(char in path for char in "\\\0:"))
