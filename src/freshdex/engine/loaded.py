"""The folders that an engine has open: which store each is in, and which to unload when there are too many."""

from __future__ import annotations

import logging
import math
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings, Settings
from freshdex.indexing import leases, maintenance
from freshdex.indexing.repository import Hooks, Repository
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.parsing import processes
from freshdex.parsing.pool import ParsePool
from freshdex.store import Store
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import listing, paths
from freshdex.workspace.roots import Target
from freshdex.workspace.watching import open_watcher

if TYPE_CHECKING:
    from freshdex.store.postgres.database import Database

log = logging.getLogger(__name__)

WANTED_DESCRIPTORS = 10_240  # the most that macOS allows
SPARE_DESCRIPTORS = 96  # for clients, workers, git and models
REPOSITORY_DESCRIPTORS = 16  # for its connections, watcher and locks


@dataclass
class _Entry:
    repository: Repository
    lease: leases.Lease
    name: str
    used_at: float = 0.0


class LoadedRepositories:
    """Safe to share between threads."""

    def __init__(self, scheduler: EmbeddingScheduler, *, watch: bool, listen: bool, isolated: bool) -> None:
        self._scheduler = scheduler
        self._watch, self._listen, self._isolated = watch, listen, isolated
        self._database = _open_database(scheduler.models.settings)
        self._pool = ParsePool(scheduler.models.settings.index.workers)
        self._pool.adopt(processes.take_early())
        self._capacity = max((_raise_descriptor_limit() - SPARE_DESCRIPTORS) // REPOSITORY_DESCRIPTORS, 2)
        self._entries: dict[Path, _Entry] = {}
        self._users: Counter[Path] = Counter()  # the requests under way
        self._lock = threading.Lock()  # for those two
        self._open_locks: dict[Path, threading.Lock] = {}  # opening one runs git, and must hold up no other
        self.closed = False

    def named(self) -> list[tuple[str, Repository]]:
        return [(entry.name, entry.repository) for entry in list(self._entries.values())]

    def repositories(self) -> list[Repository]:
        return [repository for _, repository in self.named()]

    def is_working(self, repository: Repository) -> bool:
        return repository.busy or self._scheduler.is_embedding(repository)

    @contextmanager
    def using(self, targets: Sequence[Target]) -> Iterator[list[Repository]]:
        """Opens these repositories. None of them is unloaded to make room during the block."""
        roots = Counter(target.root for target in targets)
        with self._lock:
            self._users += roots
        try:
            yield [self._open(target) for target in targets]
        except (FreshdexError, OSError) as error:
            # SQLite does not say why it could not open a file.
            if len(roots) > self._capacity and re.search("Too many open files|unable to open", str(error)):
                message = f"{len(roots)} repositories at once need more open files than this process may have."
                raise FreshdexError("too_large", f"{message} Name fewer, or raise `ulimit -Hn`.") from error
            raise
        finally:
            with self._lock:
                self._users -= roots
            self._make_room(0)

    def reopen(self) -> None:
        """For new settings, which may call for another copy of each index, or another watcher."""
        for name, repository in self.named():
            self._unload(repository.root, in_use_too=True)
            with suppress(FreshdexError):  # the next request for it reports the cause
                self._open(Target(repository.root, name, ())).barrier.request({""})

    def unload_idle(self, seconds: float) -> None:
        for root, entry in list(self._entries.items()):
            idle = time.monotonic() - entry.used_at >= seconds and not self.is_working(entry.repository)
            if idle or paths.is_gone(root):
                self._unload(root)
        if not self._entries:
            self._pool.trim(0)

    def forget(self, root: Path) -> None:
        self._unload(root, in_use_too=True)
        maintenance.delete_indexes(root)
        if self._database:
            from freshdex.store.postgres.store import delete_folders

            delete_folders(self._database, system.state_dir(), lambda folder: folder == root)

    def clean(self) -> tuple[list[str], int]:
        self.unload_idle(math.inf)
        roots, vectors = maintenance.clean()
        if self._database:
            from freshdex.store.postgres.store import clean

            more_roots, more_vectors = clean(self._database, system.state_dir(), leases.unused)
            roots, vectors = roots + more_roots, vectors + more_vectors
        return roots, vectors

    def release_files(self) -> bool:
        if self._users or not all(repository.release_files() for repository in self.repositories()):
            return False
        if self._database:
            self._database.close()
        return True

    def close(self) -> None:
        self.closed = True
        for repository in self.repositories():
            repository.stop.set()  # all at once, as closing each waits for its thread
        for root in list(self._open_locks):
            self._unload(root, in_use_too=True)
        self._pool.close()
        if self._database:
            self._database.close()

    def _open(self, target: Target) -> Repository:
        root = target.root
        if not (entry := self._entries.get(root)):
            self._make_room(1)
            with self._open_locks.setdefault(root, threading.Lock()):
                if self.closed:
                    raise FreshdexError("service", "freshdex is shutting down, or this index was closed.")
                entry = self._entries[root] = self._entries.get(root) or self._load(target)
        entry.name, entry.used_at = target.name, time.monotonic()
        return entry.repository

    def _load(self, target: Target) -> _Entry:
        root, models = target.root, self._scheduler.models
        settings, summary_model = models.settings, models.summarizer.name if models.summarizer else ""
        fingerprint = leases.fingerprint(settings.index, summary_model)
        lease = leases.Lease(root, f"{fingerprint}-isolated" if self._isolated else fingerprint)
        try:
            store = self._choose_store(root, lease.copy, settings)
            watcher = open_watcher(root, settings.service.watcher == "portable") if self._watch else None
        except BaseException:
            lease.release()
            raise
        hooks = Hooks(
            before_first_build=lambda store: self._prepare(root, store),
            after_reconcile=self._after_reconcile,
            withdraw=lambda: self._withdraw(root, lease.copy),
        )
        repository = Repository(root, store, settings.index, summary_model, self._pool, watcher, hooks)
        if self._listen:
            threading.Thread(target=repository.listen, name="freshdex-watch", daemon=True).start()
        return _Entry(repository, lease, target.name)

    def _choose_store(self, root: Path, copy: int, settings: Settings) -> Store:
        if not self._database:
            return SqliteStore(system.state_dir(), root, copy)
        if listing.any_refusal(root, settings.index):
            return self._withdraw(root, copy)
        from freshdex.store.postgres.store import for_folder

        return for_folder(self._database, system.state_dir(), root, copy)

    def _withdraw(self, root: Path, copy: int) -> Store:
        """The local store, for a folder with files that must stay here. What the database holds of it is deleted."""
        from freshdex.store.postgres.store import delete_folders

        def holds_refused_files(folder: Path) -> bool:
            """The same files may have been indexed under a root above or below this one."""
            overlaps = folder.is_relative_to(root) or root.is_relative_to(folder)
            return folder == root or (overlaps and folder.is_dir() and listing.any_refusal(folder, IndexSettings()))

        assert self._database
        try:
            delete_folders(self._database, system.state_dir(), holds_refused_files)
        except FreshdexError as error:
            log.warning("If %s was in the database before it refused, it is still there. %s", root, error)
        return SqliteStore(system.state_dir(), root, copy)

    def _prepare(self, root: Path, store: Store) -> None:
        if not (isinstance(store, SqliteStore) and maintenance.adopt_sibling(root, store)):
            self._pool.warm(2)

    def _after_reconcile(self) -> None:
        if not any(repository.busy for repository in self.repositories()):
            self._pool.trim(1)  # one stays warm, as the next save should be searchable at once
        self._scheduler.wake()

    def _make_room(self, more: int) -> None:
        """Unloads the least recently used, but last of all those with work to do."""
        if len(self._entries) + more <= self._capacity:
            return

        def worth_keeping(entry: _Entry) -> tuple[bool, bool, float]:
            return entry.repository.busy, self.is_working(entry.repository), entry.used_at

        for entry in sorted(self._entries.copy().values(), key=worth_keeping):
            if len(self._entries) + more > self._capacity:
                self._unload(entry.repository.root)

    def _unload(self, root: Path, *, in_use_too: bool = False) -> None:
        with self._open_locks.setdefault(root, threading.Lock()):
            with self._lock:
                entry = self._entries.pop(root, None) if in_use_too or not self._users[root] else None
            if entry:
                entry.repository.close()
                entry.lease.release()


def _raise_descriptor_limit() -> int:
    """Returns the limit. A process gets no descriptor above the old one unless it would have failed."""
    if sys.platform == "win32":
        return WANTED_DESCRIPTORS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, WANTED_DESCRIPTORS)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    except (OSError, ValueError):
        return soft
    return wanted


def _open_database(settings: Settings) -> Database | None:
    if not settings.store.url:
        return None
    from freshdex.store.postgres.database import Database

    return Database(settings.store.url)
