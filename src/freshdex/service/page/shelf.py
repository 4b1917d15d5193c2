"""The repositories that the page may show, by the names that its links use.

A link never gives a folder's path. So it works on another machine, and following one cannot index anything new.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.service.core import Service


class Entry(NamedTuple):
    root: str
    where: Where


class Shelf:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._seen: dict[str, str] = {}  # roots by name, kept after they are unloaded so that links go on working
        self._lock = threading.Lock()

    def entries(self) -> dict[str, Entry]:
        """The registered repositories, then the other folders that the service has had open."""
        registered = [each for each in self._service.repos() if not each.discover]
        found = {each.name: Entry(each.root, Where(repos=(each.name,))) for each in registered}
        if self._service.team:  # which has no folders
            return found
        roots = {entry.root for entry in found.values()}
        loaded = self._service.engine.loaded()
        with self._lock:
            self._seen = {
                name: root
                for name, root in self._seen.items()
                if name not in found and root not in roots and os.path.isdir(root)
            }
            for each in loaded:
                if each.root not in roots and each.root not in self._seen.values() and os.path.isdir(each.root):
                    names = (f"{each.repo}~{number}" if number > 1 else each.repo for number in count(1))
                    self._seen[next(name for name in names if name not in found and name not in self._seen)] = each.root
            return found | {name: Entry(root, Where(root=root)) for name, root in self._seen.items()}


def place(entries: dict[str, Entry], names: Sequence[str], path: str = "") -> Where:
    """These repositories, or with no names all of them. `path` narrows a single one."""
    if unknown := [name for name in names if name not in entries]:
        message = f"No repository called {unknown[0][:80]!r} is open here. Run `freshdex ui` in its folder."
        raise FreshdexError("not_found", message)
    if not (chosen := [entries[name] for name in names or entries]):
        raise FreshdexError("not_found", "No repository is open. Run `freshdex ui` in a project's folder.")
    if len(chosen) == 1:
        return Where((path,) if path else (), chosen[0].where.repos, chosen[0].where.root)
    if path:
        raise FreshdexError("bad_request", "Choose the repository that this path is in.")
    if all(entry.where.repos for entry in chosen):
        return Where(repos=tuple(entry.where.repos[0] for entry in chosen))
    return Where(tuple(entry.root for entry in chosen if os.path.isdir(entry.root)))
