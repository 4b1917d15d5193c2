"""What the service does, whichever protocol asks: an Engine, kept in step with the settings and the repository list."""

from __future__ import annotations

import logging
import os
import shutil
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from freshdex.api.query import Query
from freshdex.client import environment, launch
from freshdex.client.remote import fingerprints
from freshdex.client.wire import Address, Unresponsive
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.origins import Clone, clone_at
from freshdex.core.places import Where
from freshdex.core.results import Results, Status
from freshdex.core.settings import EmbeddingSettings, RerankSettings, Settings, SummarySettings
from freshdex.engine.engine import Engine
from freshdex.models.endpoint import SITES
from freshdex.workspace import config, remote, repos, watching
from freshdex.workspace.repos import Repo

if TYPE_CHECKING:
    from freshdex.engine.team.team import Team

WAIT_SECONDS = 20.0  # for text that is still being indexed, unless the caller says otherwise
NO_GIT = (
    "The service was started with no git on its PATH. "
    "Run `freshdex service stop`, then start it from a shell in which `git --version` works."
)

log = logging.getLogger("freshdex.service")


@dataclass(frozen=True)
class Caller:
    """Who asks, as the guard found out."""

    writes: bool = False  # may index, change the repository list and stop the service
    owner: bool = False  # came through the socket that only this user can reach
    overrides: dict[str, str] | None = None  # fingerprints of its FRESHDEX_ variables, if it is one of our clients
    variables: dict[str, str] = field(default_factory=dict)  # likewise, of the others that matter
    folder: str | None = None  # an MCP client's project folder
    clone: Clone | None = None  # where it is, if it came by URL

    def must_write(self) -> None:
        if not self.writes:
            raise FreshdexError("forbidden", "This token can only read. Use the one in service.token.")


class Service:
    def __init__(self, name: str, settings: Settings, flags: Mapping[str, Any], address: Address) -> None:
        """`flags` are the settings that win over the user's."""
        self.name, self.settings, self._flags, self.address = name, settings, flags, address
        self._stands_in = name == launch.STAND_IN
        self.team = _join_team(settings)
        self.engine: Engine | Team = self.team or Engine(settings, serve=True, isolated=self._stands_in)
        self.problems: dict[str, str] = {}  # by subject; told to every caller until cured
        if not shutil.which("git"):
            self.report("git", NO_GIT)
        if self._stands_in:
            self.report("stand-in", f"{Unresponsive()} Until then, a stand-in answers for it.")
        self._first = _fixed(settings)
        self._config_path = system.config_path()
        self._config_stamp: object = "unread"
        self._chores = ThreadPoolExecutor(1, "warm")
        self._discovery: watching.Watcher | None = None
        self._discovery_lock = threading.Lock()

    def ask(self, query: Query, caller: Caller) -> Results:
        results = self.engine.ask(replace(query, where=self.admit(query.where, caller)))
        return replace(results, notes=results.notes + self.notes(caller))

    def index(self, where: Where, caller: Caller, *, force: bool) -> list[Status]:
        caller.must_write()
        return self._noted(self.engine.index(self.admit(where, caller), force=force), caller)

    def status(self, where: Where, caller: Caller) -> list[Status]:
        return self._noted(self.engine.status(self.admit(where, caller)), caller)

    def admit(self, where: Where, caller: Caller) -> Where:
        """Every place that a caller names passes through here."""
        if self.team:
            return self.team.locate(where, _own_clone(where, caller) if caller.owner else caller.clone)
        if not (where.paths or where.repos or where.root):
            names = ", ".join(repo.name for repo in repos.registered() if not repo.discover)
            choice = f", or one of these repositories: {names}" if names else ""
            raise FreshdexError("bad_root", f"Say where to look. Give the absolute path of a project{choice}.")
        if where.repos and not where.root:
            return where
        for path in (where.root,) if where.root else where.paths:
            if not os.path.isabs(path):
                raise FreshdexError(
                    "bad_root", f"The service cannot tell where {path!r} is. Give an absolute path, or --repo."
                )
        return where

    def notes(self, caller: Caller) -> tuple[str, ...]:
        trusted = caller.owner if self.team else caller.writes  # problems may name paths on this machine
        notes = list(self.problems.values()) if trusted else []
        if caller.overrides is not None:
            ours = fingerprints(self.settings, caller.overrides, secrets=caller.owner)
            differ = {key for key, value in ours.items() if value != caller.overrides[key]}
            if caller.owner:
                differ |= {key for key in config.overrides() if not key.startswith("service.")} - set(caller.overrides)
            if differ:
                cure = " `freshdex service stop` lets the next command start it with yours." if caller.owner else ""
                notes.append(f"The service's settings differ from yours, and apply: {', '.join(sorted(differ))}.{cure}")
        names = (environment.SETTINGS_FILE, *environment.IGNORE_RULES, *_key_variables(self.settings))
        if self.engine.model_failed:
            names += environment.NETWORK
        if advice := _environment_advice(caller, names):
            notes.append(advice)
        return tuple(notes)

    def settings_changed(self) -> bool:
        return self._stamp() != self._config_stamp

    def reload(self) -> None:
        stamp = self._stamp()
        try:
            settings = config.load(self._flags)
            if settings != self.settings:
                self.engine.configure(settings)
                self.settings = settings
                log.info("The settings changed.")
            self.problems.pop("settings", None)
            if _fixed(settings) != self._first:
                self.report(
                    "settings", "A new socket, host, port, role or store applies after `freshdex service stop`."
                )
        except FreshdexError as error:
            self.report("settings", f"{error} Until then, the service keeps the settings it had.")
        self._config_stamp = stamp

    def report(self, subject: str, problem: str) -> None:
        self.problems[subject] = problem
        log.warning("%s", problem)

    def repos(self) -> list[Repo]:
        return self.team.repos() if self.team else repos.registered()

    def add_repo(self, source: str, name: str | None, caller: Caller, *, branch: str | None, discover: bool) -> Repo:
        if self.team and discover:
            raise FreshdexError("bad_request", "A team index discovers nothing. Add each repository by its git URL.")
        if self.team:
            return self.team.add(source, name, branch, owner=caller.owner)
        if not (os.path.isabs(source) or remote.is_url(source)):
            shown = remote.redact(source[:300])
            raise FreshdexError("bad_root", f"Cannot find {shown!r}. Give a git URL or a folder's absolute path.")
        known = repos.registered()
        repo = repos.add(source, name, branch=branch, discover=discover)
        if discover:
            self.watch_folders()
        for each in repos.registered():
            if (each == repo or each not in known) and not each.discover:
                self.warm(Where(repos=(each.name,)))
        return repo

    def remove_repo(self, name: str) -> Repo:
        if not isinstance(self.engine, Engine):
            return self.engine.remove(name)
        repo = repos.remove(name)
        if repo.url:
            self.engine.forget(Path(repo.root))
        if repo.discover:
            self.watch_folders()
        return repo

    @property
    def discovering(self) -> bool:
        return self._discovery is not None

    def watch_folders(self) -> None:
        """Watches the discover folders that are registered now, and catches up with what appeared in them."""
        with self._discovery_lock:
            if self._discovery:
                self._discovery.close()
            folders = [Path(repo.root) for repo in repos.registered() if repo.discover]
            if self.team or self._stands_in:
                folders = []
            self._discovery = watcher = watching.open_folder_watcher(folders) if folders else None
            if watcher:
                self._discover()
                threading.Thread(target=self._follow, args=(watcher,), name="discover", daemon=True).start()

    def warm(self, where: Where) -> None:
        """Indexes the text in the background, a repository at a time. Local models follow, but no remote one."""
        if isinstance(engine := self.engine, Engine):
            self._chores.submit(self.attempt, lambda: engine.warm(where))

    def attempt(self, work: Callable[[], object]) -> None:
        """Does work that no caller waits for, so its failure goes to the log."""
        try:
            work()
        except FreshdexError as error:
            log.warning("%s", error)

    def close(self) -> None:
        self._chores.shutdown(wait=False, cancel_futures=True)
        if self._discovery:
            self._discovery.close()
        self.engine.close()

    def _follow(self, watcher: watching.Watcher) -> None:
        while watcher.wait():
            watcher.drain()
            self.attempt(self._discover)

    def _discover(self) -> None:
        for repo in repos.discover():
            log.info("Discovered %r.", repo.root)
            self.warm(Where(repos=(repo.name,)))

    def _noted(self, statuses: list[Status], caller: Caller) -> list[Status]:
        return [replace(each, notes=each.notes + self.notes(caller)) for each in statuses]

    def _stamp(self) -> object:
        try:
            found = self._config_path.stat()
        except OSError:
            return None
        return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def explain(error: FreshdexError, caller: Caller) -> FreshdexError:
    """If git fails here and might work for the caller, the error says what to do about that."""
    if error.code != "git":
        return error
    if not shutil.which("git"):
        return FreshdexError("git", NO_GIT)
    advice = _environment_advice(caller, (*environment.GIT_ACCESS, *environment.NETWORK))
    return FreshdexError(error.code, f"{error.message} {advice}") if advice else error


def _environment_advice(caller: Caller, names: tuple[str, ...]) -> str | None:
    if not (differing := environment.differing(caller.variables, names)):
        return None
    cure = "Run `freshdex service stop`, and the next command starts it with yours."
    return f"The service was started without your {', '.join(differing)}. {cure}"


def _key_variables(settings: Settings) -> tuple[str, ...]:
    """The variables from which the models that are set would take their keys."""
    sections: list[tuple[str, EmbeddingSettings | RerankSettings | SummarySettings]] = [
        (settings.embedding.provider, settings.embedding),
        (settings.rerank.provider, settings.rerank),
        ("openai" if settings.summaries.model else "none", settings.summaries),
    ]
    sites = [(SITES[provider], section) for provider, section in sections if provider in SITES and not section.api_key]
    return tuple({site.variable: None for site, section in sites if section.base_url.rstrip("/") in ("", site.url)})


def _join_team(settings: Settings) -> Team | None:
    if not settings.store.url:
        return None
    from freshdex.engine.team.team import Team

    return Team(settings)


def _own_clone(where: Where, caller: Caller) -> Clone | None:
    """The owner's folders are on this machine, so there is no need to be told about them."""
    path = next(filter(os.path.isabs, (*where.paths, where.root or "", caller.folder or "")), None)
    if path is None or where.repos:
        return None
    return clone_at(caller.folder or (path if os.path.isdir(path) else os.path.dirname(path)), path)


def _fixed(settings: Settings) -> tuple[object, ...]:
    """The settings that a running service cannot change."""
    own = settings.service
    return own.socket, own.host, own.port, own.role, settings.store
