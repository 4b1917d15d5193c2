"""The crates that a Cargo.lock names, in Cargo's home."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from freshdex.workspace.packages.package import Installed, Package, is_plain_path, read_text, subfolders


def installed(folder: Path, found: Installed) -> None:
    locked = _table(folder / "Cargo.lock").get("package")
    crates = [crate for crate in locked if isinstance(crate, dict)] if isinstance(locked, list) else []
    declared = {needed for crate in crates if "source" not in crate for needed in _dependencies(crate)}

    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    registries = subfolders(home / "registry/src") if crates else []
    for crate in (crate for crate in crates if "source" in crate):
        name, version, source = (str(crate.get(key)) for key in ("name", "version", "source"))
        is_declared = not declared.isdisjoint([(name,), (name, version)])
        if source.startswith("git+"):
            places = _in_checkouts(home, name, source.rpartition("#")[2])
        else:
            places = [registry / f"{name}-{version}" for registry in registries if is_plain_path(f"{name}-{version}")]

        if place := next(filter(os.path.isdir, places), None):
            requires = tuple(needed[0] for needed in _dependencies(crate))
            found.add(Package("rust", name, version, place.resolve(), (name.replace("-", "_"),), requires, is_declared))
        elif is_declared:
            found.missing[f"{name} {version}"] = None


def _dependencies(crate: dict[str, Any]) -> list[tuple[str, ...]]:
    """Each one's name, and its version if the lock has several."""
    listed = crate.get("dependencies")
    return [tuple(words[:2]) for one in listed if (words := str(one).split())] if isinstance(listed, list) else []


def _in_checkouts(home: Path, name: str, commit: str) -> list[Path]:
    """A repository may hold several crates."""
    checkouts = [one for repo in subfolders(home / "git/checkouts") for one in subfolders(repo)]
    patterns = ("Cargo.toml", "*/Cargo.toml", "*/*/Cargo.toml")
    manifests = (
        file for one in checkouts if commit.startswith(one.name) for glob in patterns for file in one.glob(glob)
    )
    return [file.parent for file in manifests if _table(file).get("package", {}).get("name") == name]


def _table(file: Path) -> dict[str, Any]:
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return tomllib.loads(read_text(file))
    return {}
