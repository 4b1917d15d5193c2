"""The user's list of named repositories."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.core.spelling import real_path, same_path
from freshdex.core.system import remove_tree, state_dir, when_free, write_atomically
from freshdex.workspace import names, paths, remote

FORMAT = 1
# For a list that was edited by hand. Python's own words for these errors would not tell the user what to change.
_CAUSES: dict[type[Exception], str] = {
    UnicodeDecodeError: "it is not saved as UTF-8",
    KeyError: 'it needs the keys "format", "repos", "found" and "removed"',
    TypeError: (
        '"format" must be a number, "repos", "found" and "removed" must be lists, and each repository must have '
        '"name" and "root", and besides them only "url", "branch" and "discover"'
    ),
}


@dataclass(frozen=True)
class Repo:
    name: str
    root: str
    url: str | None = None
    branch: str | None = None
    discover: bool = False  # a folder of projects, which is not itself indexed

    def to_dict(self) -> dict[str, Any]:
        """For display: the URL has no password or token."""
        return asdict(self) | {"url": remote.redact(self.url) if self.url else self.url}


@dataclass
class _Registry:
    """The content of repos.json. The fields' names are its keys."""

    repos: list[Repo] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # roots that were discovered, and leave the list when they vanish
    removed: list[str] = field(default_factory=list)  # roots that are not to be discovered again


def registered() -> list[Repo]:
    return _load().repos


def named(repo_names: Iterable[str]) -> list[Repo]:
    """The repositories with these names. A folder of projects stands for those in it."""
    known, selected = registered(), []
    for name in dict.fromkeys(repo_names):
        repo = names.find(known, name)
        projects = [project for project in known if os.path.dirname(project.root) == repo.root and not project.discover]
        if repo.discover and not projects:
            raise FreshdexError("not_found", f"There is no project in {repo.root} yet. Name another repository.")
        selected += projects if repo.discover else [repo]
    return selected


def add(source: str, name: str | None = None, *, branch: str | None = None, discover: bool = False) -> Repo:
    """Registers a folder, or clones a git URL. Given again, a URL is updated and a new name replaces the old."""
    names.check(name)
    url = source if remote.is_url(source) else None
    if url and discover:
        raise FreshdexError("bad_request", "Projects are discovered in a folder. Give a folder, not a URL.")

    if url:
        address = remote.redact(url).rstrip("/").removesuffix(".git")
        default_name = names.sanitize(re.split("[/:]", address)[-1])
        digest = hashlib.sha256(f"{address}\n{branch or ''}".encode(errors="replace")).hexdigest()[:12]
        root = _clones_dir() / f"{default_name[:40]}-{digest}"
        names.check_free(name, _other_than(registered(), root))  # before the long wait, as well as after it
        remote.fetch(url, branch, root, cancellation.requested)
    else:
        root = _checked_folder(source, branch)
        default_name = root.name

    with _edit_registry() as registry:
        names.check_free(name, _other_than(registry.repos, root))
        old = next((repo for repo in registry.repos if repo.root == str(root)), None)
        name = name or (old.name if old else names.unused(default_name, registry.repos))
        new = Repo(name, str(root), url, branch, discover)
        registry.repos = [new if repo is old else repo for repo in registry.repos] if old else [*registry.repos, new]

        registry.found = [other for other in registry.found if other != new.root]
        registry.removed = [other for other in registry.removed if other != new.root]
    return new


def fetch(repo_names: Iterable[str]) -> None:
    """Updates the clones of those of these repositories that are URLs. One that fails does not stop the others."""
    failures = []
    for repo in named(repo_names) if repo_names else ():
        try:
            if repo.url:
                remote.fetch(repo.url, repo.branch, Path(repo.root), cancellation.requested)
        except FreshdexError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def remove(name: str) -> Repo:
    """Takes a repository off the list. Our own clone of a URL is deleted; a user's folder never is."""
    with _edit_registry() as registry:
        repo = names.find(registry.repos, name)
        registry.repos.remove(repo)
        registry.found = [root for root in registry.found if root != repo.root]
        if not (repo.url or repo.discover):
            registry.removed.append(repo.root)
    if repo.url and Path(real_path(repo.root)).parent == _clones_dir():
        remove_tree(Path(repo.root))
    return repo


def discover() -> list[Repo]:
    """Registers the projects that have appeared in the folders of projects, and returns them."""
    if not any(repo.discover for repo in registered()):
        return []
    with _edit_registry() as registry:
        deleted = {root for root in registry.found if os.path.isdir(os.path.dirname(root)) and not os.path.isdir(root)}
        registry.repos = [repo for repo in registry.repos if repo.root not in deleted]

        known = {repo.root for repo in registry.repos}.union(registry.removed)
        discovered: list[Repo] = []
        for root in (root for repo in registry.repos if repo.discover for root in _projects_in(repo.root)):
            if root not in known:
                discovered.append(Repo(names.unused(os.path.basename(root), [*registry.repos, *discovered]), root))

        registry.repos += discovered
        registry.found = [root for root in registry.found if root not in deleted] + [repo.root for repo in discovered]
    return discovered


def _projects_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            visible = (entry for entry in entries if not entry.name.startswith("."))
            subfolders = [Path(entry) for entry in visible if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []  # unmounted or unreadable for now
    return sorted(str(path) for path in subfolders if not paths.too_broad(path) and paths.state_dir_below(path) != "")


def _checked_folder(source: str, branch: str | None) -> Path:
    if not os.path.lexists(source):
        message = f"{remote.redact(source[:300])!r} is neither a folder nor a git URL (https://, ssh://, user@host:)."
        raise FreshdexError("not_found", f"{message} Check it.")
    if branch is not None:
        raise FreshdexError("bad_request", "A folder is indexed as it is on disk. For a branch, give a file:// URL.")

    root = paths.as_root(source)
    if all(os.path.exists(root / name) for name in ("HEAD", "objects", "refs")):
        raise FreshdexError("bad_root", f"{root} is a bare repository, with no files. Add {root.as_uri()} instead.")
    return root


def _clones_dir() -> Path:
    return Path(real_path(state_dir()), "clones")


def _other_than(repos: list[Repo], root: Path) -> list[Repo]:
    return [repo for repo in repos if not same_path(repo.root, str(root))]


def _registry_path() -> Path:
    return state_dir() / "repos.json"


def _load() -> _Registry:
    file = _registry_path()
    try:
        data = json.loads(when_free(file.read_bytes))
        if data["format"] > FORMAT:
            raise FreshdexError("newer_format", f"{file} was written by a newer freshdex. Upgrade to use it.")
        registry = _Registry([Repo(**repo) for repo in data["repos"]], [*data["found"]], [*data["removed"]])
        if not all(isinstance(text, str) for repo in registry.repos for text in (repo.name, repo.root, repo.url or "")):
            raise ValueError("a name, root or URL is not a string")
    except FileNotFoundError:
        return _Registry()
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = _CAUSES.get(type(error), error)
        cure = "Correct it, or delete it and add them again."
        raise FreshdexError("storage", f"Cannot read the list of repositories in {file}: {cause}. {cure}") from error
    return registry


def _respell(registry: _Registry) -> None:
    """Follows folders whose names have changed only in spelling, so that none is registered a second time."""

    def spelled(root: str) -> str:
        with suppress(TypeError, ValueError):  # the list may have been edited by hand
            if same_path(root, real := real_path(root)):
                return real
        return root

    registry.repos = [replace(repo, root=spelled(repo.root)) for repo in registry.repos]
    registry.found = [spelled(root) for root in registry.found]
    registry.removed = [spelled(root) for root in registry.removed]


@contextmanager
def _edit_registry() -> Iterator[_Registry]:
    """The list, under its lock. If the block changes it, it is saved atomically."""
    from filelock import FileLock

    file = _registry_path()
    try:
        with FileLock(file.with_suffix(".lock")):
            registry = _load()
            before = asdict(registry)
            _respell(registry)
            yield registry
            if asdict(registry) != before:
                write_atomically(file, json.dumps({"format": FORMAT} | asdict(registry), indent=2).encode())
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {file}: {error.strerror}. Check the disk.") from error
