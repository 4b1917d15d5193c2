"""The catalog of this machine's folders, whichever store each is in."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import Results, Status
from freshdex.engine import freshness, status
from freshdex.engine.catalog import CallerLocation, OpenRepository, T, lacks_vectors, resolve_targets, vector_note
from freshdex.engine.loaded import LoadedRepositories
from freshdex.indexing.repository import Repository
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.queries.source import Source
from freshdex.store import Damaged
from freshdex.workspace import listing, remote, repos, roots, watching
from freshdex.workspace.repos import Repo
from freshdex.workspace.roots import Target

SERVICE_STATUS_SECONDS = 0.2  # that a status waits for a look at the disk: the service goes on with it afterwards
STATUS_SECONDS = 2.0  # the same in process
ATTEMPTS = 3  # at one read, if an index turns out to be damaged or is reopened meanwhile

log = logging.getLogger(__name__)


class FolderCatalog:
    has_folders = True

    def __init__(self, scheduler: EmbeddingScheduler, *, watch: bool, serve: bool, isolated: bool) -> None:
        self._scheduler, self._serve, self._isolated = scheduler, serve, isolated
        self._loaded = LoadedRepositories(scheduler, watch=watch, listen=serve, isolated=isolated)
        self._background = ThreadPoolExecutor(1, "freshdex-preload")  # one repository at a time
        self._discovery: watching.Watcher | None = None
        self._discovery_lock = threading.Lock()
        if serve:
            scheduler.start(self._loaded.repositories)

    @property
    def busy(self) -> bool:
        """Also while it watches a folder of projects, as nobody else would notice a new one."""
        return self._discovery is not None or any(map(self._loaded.is_working, self._loaded.repositories()))

    def locate(self, where: Where, caller: CallerLocation) -> Where:
        if not (where.paths or where.repos or where.root):
            names = ", ".join(repo.name for repo in repos.registered() if not repo.discover)
            choice = f", or one of these repositories: {names}" if names else ""
            raise FreshdexError("bad_root", f"Say where to look. Give the absolute path of a project{choice}.")

        if where.repos and not where.root:
            return where

        for path in (where.root,) if where.root else where.paths:
            if not os.path.isabs(path):
                message = f"The service cannot tell where {path!r} is. Give an absolute path, or --repo."
                raise FreshdexError("bad_root", message)
        return where

    def read(
        self, where: Where, deadline: float, work: Callable[[list[OpenRepository]], T], query: Query | None = None
    ) -> T:
        targets = resolve_targets(where, query, roots.resolve)
        result, not_awaited = self._read(targets, deadline, work, query)
        hits = result.results if isinstance(result, Results) and not_awaited else ()
        if any((hit.root, hit.path) in not_awaited for hit in hits):  # a file's old text was found by its meaning
            result, _ = self._read(targets, deadline, work, None)
        return result

    def annotate(self, results: Results, stale: list[str], sources: Sequence[tuple[OpenRepository, Source]]) -> Results:
        notes = [*stale, *results.notes]
        for repository, source in sources:
            notes += repository.notes
            if lacks_vectors(source):
                notes.append(vector_note(source.coverage, repository.vector_advice))
                self._scheduler.wake()  # it may be time to try a failed model again
            if source.query.uses_only_vectors:
                notes += status.withheld_notes(source.space)
            if not stale and (empty := [path for path in source.prefixes or ("",) if not source.snapshot.has(path)]):
                notes += listing.left_out_notes(repository.target.root, empty, self._scheduler.models.settings.index)
        return replace(results, notes=tuple(dict.fromkeys(notes)))

    def refresh(self, where: Where, *, force: bool = False) -> list[Status]:
        """In process, it returns when all is done. If a fetch fails, the clone is still indexed as it is."""
        statuses, fetch_error = [], None
        try:
            repos.fetch(where.repos)
        except FreshdexError as error:
            fetch_error = error

        for target in roots.resolve(where):
            with self._loaded.using([target]) as (repository,):
                ticket = repository.barrier.request({""}, urgent=True, force=force, retry=True)
                self._scheduler.order(repository)
                if not self._serve:
                    self._finish(repository, ticket)
                statuses.append(self._status(target.name, repository))
        if fetch_error:
            raise fetch_error
        return statuses

    def status(self, where: Where) -> list[Status]:
        statuses = []
        for target in roots.resolve(where):
            with self._loaded.using([target]) as (repository,):
                if self._serve:
                    due, seconds = repository.retry_due or not repository.barrier.started, SERVICE_STATUS_SECONDS
                else:
                    due, seconds = not self._scheduler.running and repository.ever_indexed, STATUS_SECONDS
                if due and not repository.busy:
                    repository.await_ticket(repository.look(), time.monotonic() + seconds)
                statuses.append(self._status(target.name, repository))
        return statuses

    def loaded(self) -> list[Status]:
        return [self._status(name, repository) for name, repository in self._loaded.named()]

    def registered(self) -> list[Repo]:
        return repos.registered()

    def add(self, source: str, name: str | None, *, branch: str | None, discover: bool, owner: bool) -> Repo:
        if not (os.path.isabs(source) or remote.is_url(source)):
            shown = remote.redact(source[:300])
            raise FreshdexError("bad_root", f"Cannot find {shown!r}. Give a git URL or a folder's absolute path.")
        repo = repos.add(source, name, branch=branch, discover=discover)
        if discover:
            self._watch_project_folders()
            self._discover()
        else:
            self._preload(Where(repos=(repo.name,)))
        return repo

    def remove(self, name: str) -> Repo:
        repo = repos.remove(name)
        if repo.url:
            self._loaded.forget(Path(repo.root))
        if repo.discover:
            self._watch_project_folders()
        return repo

    def start(self, first: Where | None) -> None:
        if first:
            self._preload(first)
        threading.Thread(target=log_failure, args=(self._watch_project_folders,), daemon=True).start()

    def settings_changed(self) -> None:
        self._loaded.reopen()

    def unload_idle(self, seconds: float) -> None:
        self._loaded.unload_idle(seconds)

    def clean(self) -> tuple[list[str], int]:
        return self._loaded.clean()

    def release_files(self) -> bool:
        return self._loaded.release_files()

    def close(self) -> None:
        self._background.shutdown(wait=False, cancel_futures=True)
        if self._discovery:
            self._discovery.close()
        self._loaded.close()

    def _read(
        self, targets: list[Target], deadline: float, work: Callable[[list[OpenRepository]], T], query: Query | None
    ) -> tuple[T, set[tuple[str, str]]]:
        """Also gives the root and path of each postponed file that `query` had no need to wait for."""
        attempts_left = ATTEMPTS
        while True:
            attempts_left -= 1
            with self._loaded.using(targets) as repositories:
                try:
                    opened, not_awaited = self._pass_barrier(targets, repositories, deadline, query)
                    reopened = any(repository.stop.is_set() for repository in repositories) and not self._loaded.closed
                    if not (reopened and attempts_left):
                        return work(opened), not_awaited
                except Damaged:
                    if not attempts_left:
                        raise
                    for repository in repositories:
                        repository.recover()

    def _pass_barrier(
        self, targets: list[Target], repositories: list[Repository], deadline: float, query: Query | None
    ) -> tuple[list[OpenRepository], set[tuple[str, str]]]:
        opened, not_awaited = [], set()
        tickets = [repository.look() for repository in repositories]  # all at once, so that they are served together
        for target, repository, ticket in zip(targets, repositories, tickets, strict=True):
            stale, postponed = freshness.await_files(target, repository, ticket, deadline, query)
            error = repository.error
            if error and (error.code in ("bad_settings", "newer_format") or not repository.ever_indexed):
                raise error
            if query:
                self._scheduler.allow(repository, remote=True)

            root = str(target.root)
            if stale and len(targets) > 1:
                stale = f"{target.name}: {stale}"
            usual_advice = "The rest are being made." if self._serve else "`freshdex index` makes the rest."
            advice = self._scheduler.error(repository) or usual_advice
            store, gate, notes = repository.store, repository.gate, repository.notes
            opened.append(OpenRepository(target, root, store, gate, stale, advice, notes, repository.run))
            not_awaited |= {(root, path) for path in postponed}
        return opened, not_awaited

    def _finish(self, repository: Repository, ticket: int) -> None:
        with self._scheduler.in_foreground():
            while True:
                repository.await_ticket(ticket, math.inf, patient=True)
                if repository.error:
                    raise repository.error
                if repository.stop.is_set() or not self._scheduler.has_work(repository):
                    return
                self._scheduler.step(repository)
                ticket = repository.barrier.request(())

    def _status(self, name: str, repository: Repository) -> Status:
        return status.of_folder(repository, name, self._scheduler, watching=self._serve)

    def _preload(self, where: Where) -> None:
        """A service indexes the text in the background. Local models follow, but no remote one."""

        def preload() -> None:
            with self._loaded.using(roots.resolve(where)) as repositories:
                for repository in repositories:
                    repository.await_ticket(repository.look(), math.inf)
                    self._scheduler.allow(repository, remote=False)

        if self._serve:
            self._background.submit(log_failure, preload)

    def _watch_project_folders(self) -> None:
        """Watches the folders of projects that are registered now, and catches up with what appeared in them."""
        with self._discovery_lock:
            if self._discovery:
                self._discovery.close()
            folders = [Path(repo.root) for repo in repos.registered() if repo.discover]
            wanted = folders and self._serve and not self._isolated
            self._discovery = watcher = watching.open_folder_watcher(folders) if wanted else None
            if watcher:
                self._discover()
                threading.Thread(target=self._follow, args=(watcher,), name="freshdex-discover", daemon=True).start()

    def _follow(self, watcher: watching.Watcher) -> None:
        while watcher.wait():
            log_failure(self._discover)

    def _discover(self) -> None:
        for repo in repos.discover():
            log.info("Discovered %r.", repo.root)
            self._preload(Where(repos=(repo.name,)))


def log_failure(work: Callable[[], object]) -> None:
    """Does work that no caller waits for."""
    try:
        work()
    except FreshdexError as error:
        log.warning("%s", error)
