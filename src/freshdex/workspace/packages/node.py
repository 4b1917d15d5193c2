"""The packages in node_modules, as npm, Yarn and pnpm lay it out."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from freshdex.workspace.packages.package import Installed, Package, read_text

_NEEDED = ("dependencies", "peerDependencies", "optionalDependencies")


def installed(folder: Path, found: Installed) -> None:
    manifest = _manifest(folder)
    declared = _names(manifest, (*_NEEDED, "devDependencies"))
    if declared and not any((above / "node_modules").is_dir() for above in (folder, *folder.parents)):
        found.missing[f"the node_modules of {manifest.get('name', folder.name)}"] = None

    # Paths are plain strings here, as there are thousands, and pathlib would take most of the time.
    top = os.path.realpath(folder / "node_modules")
    pending = [top]
    for modules in pending:  # it grows
        for name, real in _entries(modules):
            is_declared = modules is top and name in declared
            # A folder that is in no node_modules is a workspace of the project itself, or a linked checkout.
            is_wanted = "node_modules" in real.split(os.sep) and (found.is_new(real) or is_declared)
            if is_wanted and (package := _package(name, Path(real), is_declared=is_declared)):
                found.add(package)
                beside = real.rsplit(os.sep, name.count("/") + 1)[0]  # where pnpm keeps a package's dependencies
                pending += filter(found.is_new, (os.path.join(real, "node_modules"), beside))


def _entries(modules: str, scope: str = "") -> Iterator[tuple[str, str]]:
    """The name by which each package is imported, and its real folder."""
    with suppress(OSError), os.scandir(modules) as listing:
        for entry in sorted(listing, key=lambda entry: entry.name):
            if entry.name.startswith("@") and not scope:
                yield from _entries(entry.path, f"{entry.name}/")
            elif not entry.name.startswith("."):
                yield scope + entry.name, os.path.realpath(entry.path) if entry.is_symlink() else entry.path


def _package(imported_as: str, folder: Path, *, is_declared: bool) -> Package | None:
    manifest = _manifest(folder)
    name, version = manifest.get("name"), manifest.get("version")
    if not (isinstance(name, str) and isinstance(version, str)):
        return None
    described = re.sub(r"(.+)__", r"@\1/", imported_as.removeprefix("@types/"))
    modules = tuple(dict.fromkeys((described if imported_as.startswith("@types/") else imported_as, imported_as)))
    return Package("javascript", name, version, folder, modules, _names(manifest, _NEEDED), is_declared)


def _manifest(folder: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(manifest := json.loads(read_text(folder / "package.json")), dict):
            return manifest
    return {}


def _names(manifest: dict[str, Any], keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for key in keys if isinstance(manifest.get(key), dict) for name in manifest[key])
