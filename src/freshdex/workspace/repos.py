"""The user's list of named repositories."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.core.system import state_dir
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
        """For showing: the URL has no password or token."""
        return asdict(self) | {"url": self.url and remote.redact(self.url)}


@dataclass
class _List:
    repos: list[Repo] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # roots that were discovered, and leave the list when they vanish
    removed: list[str] = field(default_factory=list)  # roots that are not to be discovered again


def registered() -> list[Repo]:
    return _load().repos


def named(wanted: Iterable[str]) -> list[Repo]:
    """The repositories with these names. A folder of projects stands for those in it."""
    known, chosen = registered(), []
    for name in dict.fromkeys(wanted):
        repo = names.find(known, name)
        inside = [each for each in known if os.path.dirname(each.root) == repo.root and not each.discover]
        if repo.discover and not inside:
            raise FreshdexError("not_found", f"There is no project in {repo.root} yet. Name another repository.")
        chosen += inside if repo.discover else [repo]
    return chosen


def add(source: str, name: str | None = None, *, branch: str | None = None, discover: bool = False) -> Repo:
    """Registers a folder, or clones a git URL. Given again, a URL is updated and a new name replaces the old."""
    names.check(name)
    url = source if remote.is_url(source) else None
    if url and discover:
        raise FreshdexError("bad_request", "Projects are discovered in a folder. Give a folder, not a URL.")
    if url:
        address = remote.redact(url).rstrip("/").removesuffix(".git")
        hint = names.tidy(re.split("[/:]", address)[-1])
        key = hashlib.sha256(f"{address}\n{branch or ''}".encode(errors="replace")).hexdigest()[:12]
        root = _clones() / f"{hint[:40]}-{key}"
        names.check_free(name, _others(registered(), root))  # before the long wait, as well as after it
        remote.fetch(url, branch, root, cancellation.requested)
    else:
        root = _folder(source, branch)
        hint = root.name
    with _editing() as listed:
        names.check_free(name, _others(listed.repos, root))
        old = next((repo for repo in listed.repos if repo.root == str(root)), None)
        name = name or (old.name if old else names.unused(hint, listed.repos))
        new = Repo(name, str(root), url, branch, discover)
        listed.repos = [new if repo is old else repo for repo in listed.repos] if old else [*listed.repos, new]
        listed.found = [each for each in listed.found if each != new.root]
        listed.removed = [each for each in listed.removed if each != new.root]
    return new


def fetch(wanted: Iterable[str]) -> None:
    """Updates the clones of those of these repositories that are URLs. One that fails does not stop the others."""
    failures = []
    for repo in named(wanted) if wanted else ():
        try:
            if repo.url:
                remote.fetch(repo.url, repo.branch, Path(repo.root), cancellation.requested)
        except FreshdexError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def remove(name: str) -> Repo:
    """Takes a repository off the list. Our own clone of a URL is deleted; a user's folder never is."""
    with _editing() as listed:
        repo = names.find(listed.repos, name)
        listed.repos.remove(repo)
        listed.found = [each for each in listed.found if each != repo.root]
        if not (repo.url or repo.discover):
            listed.removed.append(repo.root)
    if repo.url and Path(repo.root).resolve().parent == _clones():
        shutil.rmtree(repo.root, ignore_errors=True)
    return repo


def discover() -> list[Repo]:
    """Registers the projects that have appeared in the folders of projects, and returns them."""
    if not any(repo.discover for repo in registered()):
        return []
    with _editing() as listed:
        gone = {root for root in listed.found if os.path.isdir(os.path.dirname(root)) and not os.path.isdir(root)}
        listed.repos = [repo for repo in listed.repos if repo.root not in gone]
        known = {repo.root for repo in listed.repos}.union(listed.removed)
        new: list[Repo] = []
        for root in (root for repo in listed.repos if repo.discover for root in _projects(repo.root)):
            if root not in known:
                new.append(Repo(names.unused(os.path.basename(root), [*listed.repos, *new]), root))
        listed.repos += new
        listed.found = [root for root in listed.found if root not in gone] + [repo.root for repo in new]
    return new


def _projects(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            found = [Path(each) for each in entries if each.name[0] != "." and each.is_dir(follow_symlinks=False)]
    except OSError:
        return []  # unmounted or unreadable for now
    return sorted(str(each) for each in found if not paths.too_broad(each) and paths.state_below(each) != "")


def _folder(source: str, branch: str | None) -> Path:
    if not os.path.lexists(source):
        message = f"{remote.redact(source[:300])!r} is neither a folder nor a git URL (https://, ssh://, user@host:)."
        raise FreshdexError("not_found", f"{message} Check it.")
    if branch is not None:
        raise FreshdexError("bad_request", "A folder is indexed as it is on disk. For a branch, give a file:// URL.")
    root = paths.as_root(source)
    if all(os.path.exists(root / name) for name in ("HEAD", "objects", "refs")):
        raise FreshdexError("bad_root", f"{root} is a bare repository, with no files. Add {root.as_uri()} instead.")
    return root


def _clones() -> Path:
    return state_dir().resolve() / "clones"


def _others(repos: list[Repo], root: Path) -> list[Repo]:
    return [repo for repo in repos if repo.root != str(root)]


def _file() -> Path:
    return state_dir() / "repos.json"


def _load() -> _List:
    file = _file()
    try:
        data = json.loads(file.read_bytes())
        if data["format"] > FORMAT:
            raise FreshdexError("newer_format", f"{file} was written by a newer freshdex. Upgrade to use it.")
        listed = _List([Repo(**repo) for repo in data["repos"]], [*data["found"]], [*data["removed"]])
        if not all(isinstance(text, str) for repo in listed.repos for text in (repo.name, repo.root, repo.url or "")):
            raise ValueError("a name, root or URL is not a string")
    except FileNotFoundError:
        return _List()
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        cause = _CAUSES.get(type(error), error)
        cure = "Correct it, or delete it and add them again."
        raise FreshdexError("storage", f"Cannot read the list of repositories in {file}: {cause}. {cure}") from error
    return listed


@contextmanager
def _editing() -> Iterator[_List]:
    """The list, under its lock. If the block changes it, it is saved all at once."""
    from filelock import FileLock

    file = _file()
    try:
        with FileLock(file.with_suffix(".lock")):
            listed = _load()
            before = asdict(listed)
            yield listed
            if asdict(listed) != before:
                with file.with_suffix(".new").open("w", encoding="ascii") as draft:
                    json.dump({"format": FORMAT} | asdict(listed), draft, indent=2)
                    draft.flush()
                    os.fsync(draft.fileno())
                os.replace(draft.name, file)
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {file}: {error.strerror}. Check the disk.") from error
