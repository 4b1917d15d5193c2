"""The packages in node_modules, as npm, Yarn and pnpm lay it out."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from freshdex.workspace.packages.package import Installed, Package, read_text, subfolders

_NEEDED = ("dependencies", "peerDependencies", "optionalDependencies")


def installed(folder: Path, found: Installed) -> None:
    manifest = _manifest(folder)
    declared = _names(manifest, (*_NEEDED, "devDependencies"))
    if declared and not any((above / "node_modules").is_dir() for above in (folder, *folder.parents)):
        found.missing[f"the node_modules of {manifest.get('name', folder.name)}"] = None

    pending = [folder / "node_modules"]
    for modules in pending:  # it grows
        is_top = modules is pending[0]
        for name, link in _entries(modules):
            real = link.resolve() if is_top or link.is_symlink() else link
            if "node_modules" not in real.parts:
                continue  # a workspace of the project itself, or a linked checkout
            if package := _package(name, real, is_declared=is_top and name in declared):
                found.add(package)
                # pnpm keeps a package's own dependencies beside it.
                pending += filter(found.is_new, (real / "node_modules", real.parents[name.count("/")]))


def _entries(modules: Path) -> list[tuple[str, Path]]:
    folders = [folder for folder in subfolders(modules) if not folder.name.startswith(".")]
    scoped = [
        (f"{scope.name}/{one.name}", one) for scope in folders if scope.name[0] == "@" for one in subfolders(scope)
    ]
    return [(folder.name, folder) for folder in folders if folder.name[0] != "@"] + scoped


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
