"""The repositories that the page may show, by the names that its links use.

A link never gives a folder's path. So it works on another machine, and following one cannot index anything new.
"""

import os
import threading
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.service.core import Service


class Entry(NamedTuple):
    root: str
    where: Where


class RepositoryList:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen: dict[str, str] = {}  # roots by name, kept after they are unloaded so that links go on working
        self._ever_registered: set[str] = set()  # roots. One that was removed is not listed for still being loaded.
        self._lock = threading.Lock()

    def list_again(self, roots: Iterable[str]) -> None:
        with self._lock:
            self._ever_registered.difference_update(roots)

    def entries(self) -> dict[str, Entry]:
        """The registered repositories, then the other folders that the service has had open."""
        registered = [repo for repo in self._service.catalog.registered() if not repo.discover]
        entries = {repo.name: Entry(repo.root, Where(repos=(repo.name,))) for repo in registered}
        if not self._service.catalog.has_folders:
            return entries

        roots = {entry.root for entry in entries.values()}
        loaded = self._service.catalog.loaded()
        with self._lock:
            self._ever_registered |= roots
            roots = self._ever_registered
            self._seen = {
                name: root
                for name, root in self._seen.items()
                if name not in entries and root not in roots and os.path.isdir(root)
            }
            for repo in loaded:
                if repo.root not in roots and repo.root not in self._seen.values() and os.path.isdir(repo.root):
                    names = (f"{repo.repo}~{number}" if number > 1 else repo.repo for number in count(1))
                    self._seen[next(name for name in names if name not in entries and name not in self._seen)] = (
                        repo.root
                    )
            return entries | {name: Entry(root, Where(root=root)) for name, root in self._seen.items()}


def resolve(entries: dict[str, Entry], names: Sequence[str], path: str = "") -> Where:
    """These repositories, or with no names all of them. `path` narrows a single one."""
    if unknown := [name for name in names if name not in entries]:
        message = f"No repository called {unknown[0][:80]!r} is open here. Run `freshdex ui` in its folder."
        raise FreshdexError("not_found", message)
    if not (selected := [entries[name] for name in names or entries]):
        raise FreshdexError("not_found", "No repository is open. Run `freshdex ui` in a project's folder.")

    if len(selected) == 1:
        return Where((path,) if path else (), selected[0].where.repos, selected[0].where.root)
    if path:
        raise FreshdexError("bad_request", "Choose the repository that this path is in.")
    if all(entry.where.repos for entry in selected):
        return Where(repos=tuple(entry.where.repos[0] for entry in selected))
    return Where(tuple(entry.root for entry in selected if os.path.isdir(entry.root)))
