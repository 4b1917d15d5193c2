"""A project's installed dependencies. They are found by reading files: nothing is run, and nothing is fetched."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from freshdex.workspace.packages import cargo, go, node, python
from freshdex.workspace.packages.package import Installed

_BY_MANIFEST = {"package.json": node.installed, "go.mod": go.installed, "Cargo.toml": cargo.installed}
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "manage.py")


def installed(root: Path, paths: Iterable[str]) -> Installed:
    """`paths` are the project's files. Packages are looked for at its root, and beside each manifest."""
    places = {("", name): None for name in (*_PYTHON_MANIFESTS[:1], *_BY_MANIFEST)}
    for folder, name in map(posixpath.split, paths):
        if name in _BY_MANIFEST or name in _PYTHON_MANIFESTS:
            places[folder, name if name in _BY_MANIFEST else _PYTHON_MANIFESTS[0]] = None

    found = Installed()
    for folder, name in places:
        _BY_MANIFEST.get(name, python.installed)(root / folder, found)
    return found
