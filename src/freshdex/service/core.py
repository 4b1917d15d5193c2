"""What the service does, whichever protocol asks: an Engine, kept in step with the settings."""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from freshdex.api.query import Query
from freshdex.client import environment, launch
from freshdex.client.remote import fingerprints
from freshdex.client.wire import Address, Unresponsive
from freshdex.core import stats, system, user
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import Results, Status
from freshdex.core.settings import Settings
from freshdex.engine.catalog import CallerLocation
from freshdex.engine.engine import Engine
from freshdex.models.endpoint import SITES
from freshdex.workspace import config

WAIT_SECONDS = 20.0  # for text that is still being indexed, unless the caller says otherwise
NO_GIT = (
    "The service was started with no git on its PATH. "
    "Run `freshdex service stop`, then start it from a shell in which `git --version` works."
)

log = logging.getLogger("freshdex.service")


@dataclass(frozen=True)
class Caller(CallerLocation):
    """Who asks, as the guard found out."""

    writes: bool = False  # may index, change the repository list and stop the service
    overrides: dict[str, str] | None = None  # fingerprints of its FRESHDEX_ variables, if it is one of our clients
    variables: dict[str, str] = field(default_factory=dict)  # likewise, of the others that matter

    def must_write(self) -> None:
        if not self.writes:
            raise FreshdexError("forbidden", "This token can only read. Use the one in service.token.")


class Service:
    def __init__(self, name: str, settings: Settings, flags: Mapping[str, Any], address: Address) -> None:
        """`flags` are the settings that win over the user's."""
        self.name, self.settings, self._flags, self.address = name, settings, flags, address
        self.engine = Engine(settings, serve=True, isolated=name == launch.STAND_IN)
        self.catalog = self.engine.catalog
        self.problems: dict[str, str] = {}  # by subject; told to every caller until cured
        if not shutil.which("git"):
            self.report("git", NO_GIT)
        if name == launch.STAND_IN:
            self.report("stand-in", f"{Unresponsive()} Until then, a stand-in answers for it.")
        self._fixed_settings = _needing_restart(settings)
        self._config_path = system.config_path()
        self._config_stamp: object = "unread"

    def ask(self, query: Query, caller: Caller) -> Results:
        results = self.engine.ask(replace(query, where=self.admit(query.where, caller), confined=not caller.writes))
        variables = user.PACKAGE_CACHES if query.reads_dependencies else ()
        return replace(results, notes=results.notes + self.notes(caller, variables))

    def index(self, where: Where, caller: Caller, *, force: bool) -> list[Status]:
        caller.must_write()
        return self._with_notes(self.catalog.refresh(self.admit(where, caller), force=force), caller)

    def status(self, where: Where, caller: Caller) -> list[Status]:
        return self._with_notes(self.catalog.status(self.admit(where, caller)), caller)

    def admit(self, where: Where, caller: Caller) -> Where:
        """Every place that a caller names passes through here."""
        return self.catalog.locate(where, caller)

    def notes(self, caller: Caller, variables: tuple[str, ...] = ()) -> tuple[str, ...]:
        """`variables` are those of the environment that matter to this request alone."""
        trusted = caller.writes if self.catalog.has_folders else caller.owner  # problems may name paths on this machine
        notes = list(self.problems.values()) if trusted else []
        if caller.overrides is not None:
            ours = fingerprints(self.settings, caller.overrides, secrets=caller.owner)
            differ = {key for key, value in ours.items() if value != caller.overrides[key]}
            if caller.owner:
                differ |= {key for key in config.overrides() if not key.startswith("service.")} - set(caller.overrides)
            if differ:
                cure = " `freshdex service stop` lets the next command start it with yours." if caller.owner else ""
                notes.append(f"The service's settings differ from yours, and apply: {', '.join(sorted(differ))}.{cure}")
        names = (*environment.FILES, *_key_variables(self.settings), *variables)
        if self.engine.scheduler.any_error:
            names += user.NETWORK
        if advice := _environment_advice(caller, names):
            notes.append(advice)
        return tuple(notes)

    def settings_changed(self) -> bool:
        return self._stamp_config() != self._config_stamp

    def reload(self) -> None:
        stamp = self._stamp_config()
        try:
            settings = config.load(self._flags)
            if settings != self.settings:
                self.engine.configure(settings)
                self.settings = settings
                log.info("The settings changed.")
            self.problems.pop("settings", None)
            if _needing_restart(settings) != self._fixed_settings:
                self.report(
                    "settings", "A new socket, host, port, role or store applies after `freshdex service stop`."
                )
        except FreshdexError as error:
            self.report("settings", f"{error} Until then, the service keeps the settings it had.")
        self._config_stamp = stamp

    def report(self, subject: str, problem: str) -> None:
        self.problems[subject] = problem
        log.warning("%s", problem)

    def _with_notes(self, statuses: list[Status], caller: Caller) -> list[Status]:
        return [replace(status, notes=status.notes + self.notes(caller)) for status in statuses]

    def _stamp_config(self) -> object:
        try:
            stat = stats.stat(self._config_path)
        except OSError:
            return None
        return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def explain(error: FreshdexError, caller: Caller) -> FreshdexError:
    """If git fails here and might work for the caller, the error says what to do about that."""
    if error.code != "git":
        return error
    if not shutil.which("git"):
        return FreshdexError("git", NO_GIT)
    advice = _environment_advice(caller, (*user.GIT_ACCESS, *user.NETWORK))
    return FreshdexError(error.code, f"{error.message} {advice}") if advice else error


def _environment_advice(caller: Caller, names: tuple[str, ...]) -> str | None:
    if not (differing := environment.differing(caller.variables, names)):
        return None
    cure = "Run `freshdex service stop`, and the next command starts it with yours."
    return f"The service was started without your {', '.join(differing)}. {cure}"


def _key_variables(settings: Settings) -> tuple[str, ...]:
    """The variables from which the models that are set would take their keys."""
    embedding, rerank, summaries, search = settings.embedding, settings.rerank, settings.summaries, settings.search
    servers = [
        (embedding.provider, embedding.base_url, embedding.api_key),
        (rerank.provider, rerank.base_url, rerank.api_key),
        ("openai" if summaries.model else "none", summaries.base_url, summaries.api_key),
        ("openai" if search.hints_model else "none", search.hints_base_url, search.hints_api_key),
    ]
    sites = [(SITES[provider], url) for provider, url, key in servers if provider in SITES and not key]
    return tuple({site.variable: None for site, url in sites if url.rstrip("/") in ("", site.url)})


def _needing_restart(settings: Settings) -> tuple[object, ...]:
    """The settings that a running service cannot change."""
    service = settings.service
    return service.socket, service.host, service.port, service.role, settings.store
