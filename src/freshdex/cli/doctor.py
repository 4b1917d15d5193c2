"""doctor: what is wrong, and the cure. It changes nothing and starts no service."""

import shutil
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from freshdex import __version__
from freshdex.cli import agents, output
from freshdex.client import Remote, launch
from freshdex.commands import places
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.settings import Settings
from freshdex.indexing.maintenance import check_indexes, unparsed_source
from freshdex.models import open_embedder, open_reranker
from freshdex.models.hints import HintWriter
from freshdex.render.view import safe
from freshdex.workspace import config, repos, roots
from freshdex.workspace.policy import Policy

Findings = Iterator[tuple[bool, str]]  # whether all is in order, and what was found
_LOW_DISK_BYTES = 200 << 20


def run(args: Namespace) -> int:
    checks: dict[str, Callable[[Settings], Findings]] = {
        "settings": _settings,
        "state": _state,
        "git": _git,
        "folder": _folder,
        "repos": _repos,
        "indexes": _indexes,
        "model": _model,
        "reranker": _reranker,
        "hints": _hints,
        "service": _service,
        "agents": _agents,
    }
    try:
        settings = config.load()
    except FreshdexError:
        # The first check reports why. What the defaults would do says nothing about these.
        settings = Settings()
        del checks["model"], checks["service"]

    healthy = True
    for name, check in checks.items():
        for ok, finding in _findings(check, settings):
            output.lines([f"{'ok' if ok else 'PROBLEM':8}{name:9} {safe(finding)}"])
            healthy &= ok
    return 0 if healthy else 1


def _findings(check: Callable[[Settings], Findings], settings: Settings) -> Findings:
    try:
        yield from check(settings)
    except FreshdexError as error:
        yield False, error.message


def _settings(settings: Settings) -> Findings:
    config.load()
    path = system.config_path()
    yield True, str(path) if path.exists() else f"the defaults; there is no {path}"
    if names := sorted(config.overrides()):
        yield True, f"set by variables: {', '.join(names)}"


def _state(settings: Settings) -> Findings:
    folder = system.state_dir()
    advice = "Free some space (`freshdex clean` may help), or set FRESHDEX_HOME to another folder."
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write in {folder}: {error.strerror}. {advice}") from error
    free = shutil.disk_usage(folder).free
    free_space = f"{folder}, {free >> 20:,} MiB free"
    yield (True, free_space) if free > _LOW_DISK_BYTES else (False, f"{free_space}. {advice}")


def _git(settings: Settings) -> Findings:
    try:
        done = subprocess.run(["git", "--version"], capture_output=True, check=True, timeout=10)
        yield True, done.stdout.decode(errors="replace").strip()
    except (OSError, subprocess.SubprocessError):
        yield False, "git does not run, and it is what lists files. Install it, and put it on the PATH."


def _folder(settings: Settings) -> Findings:
    try:
        root = roots.resolve(Where((places.absolute(".", places.current_folder()),)))[0].root
    except FreshdexError as error:
        yield True, f"not a project, so not checked: {error.message}"
        return
    warnings = Policy(root, settings.index).settings_by_folder[""].warnings
    yield from [(False, warning) for warning in warnings] or [(True, str(root))]
    if (unparsed := unparsed_source(root)) is not None:
        yield from [(True, note) for note in unparsed] or [(True, "all of its source is parsed")]


def _repos(settings: Settings) -> Findings:
    for repo in repos.registered():
        if not Path(repo.root).is_dir():
            yield False, f"{repo.root} is gone. Run `freshdex repos remove {repo.name}`."


def _indexes(settings: Settings) -> Findings:
    yield from [(False, problem) for problem in check_indexes()] or [(True, "none is damaged")]


def _model(settings: Settings) -> Findings:
    if settings.service.url:
        return
    if (embedder := open_embedder(settings.embedding)) is None:
        yield True, "none, as embedding.provider says; search is by keywords"
        return
    with closing(embedder):
        size = len(embedder.embed_query("freshdex doctor"))
        yield True, f"{embedder.name}, {size} dimensions"
        yield from ((False, note) for note in embedder.notes)


def _reranker(settings: Settings) -> Findings:
    if not settings.service.url and (reranker := open_reranker(settings.rerank)):
        with closing(reranker):
            reranker.load(download=False)
            reranker.rerank("freshdex doctor", ["freshdex doctor"])
            yield True, settings.rerank.model or settings.rerank.provider


def _hints(settings: Settings) -> Findings:
    if not settings.service.url and settings.search.hints_model:
        with closing(HintWriter(settings.search)) as writer:
            writer.hints_for("freshdex doctor")
            yield True, settings.search.hints_model


def _service(settings: Settings) -> Findings:
    health = Remote(settings).health()
    if settings.service.url and health:
        Remote(settings).repos()  # unlike health, it needs the token

    if health:
        version = health.get("version", __version__)
        mismatch = "" if version == __version__ else f" (this command is {__version__})"
        yield True, f"running, version {version}{mismatch}"
        yield from ((False, note) for note in health.get("notes", ()))
    elif settings.service.url:
        yield False, "Nothing answers at service.url. Start that service, or correct the setting."
    elif launch.alive():
        yield False, "It is running but does not answer. `freshdex service stop` ends it."
    else:
        yield True, "not running; the first query starts it"


def _agents(settings: Settings) -> Findings:
    for name, agent in agents.agents().items():
        try:
            entry = agents.installed(agent)
        except FreshdexError as error:
            yield False, error.message
            continue
        if entry and "command" in entry and not shutil.which(command := str(entry["command"])):
            yield False, f"{agent.title} runs {command}, which is missing. Run `freshdex install {name}`."
        elif entry:
            yield True, f"{agent.title} is set up"
        elif agent.folder.exists():
            yield True, f"{agent.title} is not set up; `freshdex install {name}` does that"
