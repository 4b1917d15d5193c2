"""Which files a root holds. Git decides, and each file belongs to the nearest checkout around it."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from freshdex.core import stats
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings
from freshdex.workspace import git, paths, respelling
from freshdex.workspace.policy import Policy

# Git tries every pathspec on every file, and Windows allows a command 32,000 characters.
_MAX_PATHSPECS = 64
_MAX_PATHSPEC_CHARS = 16_000
_MAX_NOTES = 5
_WARNING = re.compile(r"(could not open directory|unable to access) '(.*)': (.*)", re.DOTALL)


class Problems:
    """What could not be read in one scan."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()  # folders whose content is unknown, which is not the same as empty
        self.count = 0
        self._messages: list[str] = []
        self._warnings: dict[str, None] = {}

    def add(self, path: str, reason: str) -> None:
        self.count += 1
        if len(self._messages) < _MAX_NOTES:
            self._messages.append(f"Cannot read {path or '.'!r}: {reason.rstrip('.')}.")

    def warn(self, message: str) -> None:
        """Of a setting that cannot be followed."""
        self._warnings[message] = None

    def add_folder(self, path: str, reason: str) -> None:
        if not paths.covers(self.unreadable, path):
            self.unreadable.add(path)
            self.add(path, reason)

    def notes(self) -> list[str]:
        more = self.count - len(self._messages)
        unread = self._messages + ([f"{more:,} more could not be read."] if more else [])
        return [*self._warnings][:_MAX_NOTES] + unread


def list_files(root: Path, under: Sequence[str], wanted: Callable[[str], bool], problems: Problems) -> Iterator[str]:
    """Each file at or below the paths in `under`, once. A tracked file is named even if it is gone from the disk."""
    if not os.path.isdir(root) or os.path.realpath(root) != str(root):
        raise FreshdexError("bad_root", f"{root} is no longer a folder. Restore it, or run `freshdex clean`.")
    if not under:
        return

    state = paths.state_dir_below(root)
    state_prefixes = (f"{state}/",) if state else ()
    for path in _list_checkout(git.checkout(root), "", paths.outermost(under), frozenset(), problems):
        if not path.startswith(state_prefixes) and wanted(path):
            yield path


def any_refusal(root: Path, settings: IndexSettings) -> bool:
    """Whether any of the root's files must stay on this machine."""
    policy = Policy(root, settings)
    files = list_files(root, [""], policy.wanted, Problems())
    return not (policy.settings_by_folder[""].allow_remote and all(map(policy.allows_remote, files)))


def left_out_notes(root: Path, named: Sequence[str], settings: IndexSettings) -> list[str]:
    """For paths that turned out to hold no indexed file: what leaves each out, and how to search it anyway."""
    policy = Policy(root, settings)
    notes = [note for path in named[:_MAX_NOTES] if (note := _left_out_note(root, path, policy))]
    if len(named) > _MAX_NOTES:
        notes.append(f"{len(named) - _MAX_NOTES:,} more of the paths hold no indexed file.")
    return notes


def _left_out_note(root: Path, path: str, policy: Policy) -> str | None:
    if listed := next(list_files(root, [path], lambda _: True, Problems()), None):
        source = policy.excluded_by(listed)
        note = f"{path or '.'!r} is not indexed, as `exclude` or `include` in {source} leaves it out."
        return note if source else None

    if not is_ignored(root, path):
        return None
    cure = f"pass --root {str(root / path)!r}" if (root / path).is_dir() else "add it with `git add -f`"
    return f"{path!r} is ignored by git, so it is not indexed. To search it, {cure}."


def is_ignored(root: Path, path: str) -> bool:
    """Whether git ignores a path, or a checkout that it is in. Each checkout answers for its own part."""
    checkout, prefix = git.checkout(root), ""
    for folder in reversed(list(paths.self_and_parents(path))):
        nested = git.git_dir(root / folder)
        if (nested or folder == path) and checkout.ignored([folder.removeprefix(prefix)], unless_tracked=True):
            return True
        if nested:
            checkout, prefix = git.Checkout(root / folder, root / folder, nested), f"{folder}/"
    return False


def _list_checkout(
    checkout: git.Checkout, location: str, under: set[str], outer_repositories: frozenset[Path], problems: Problems
) -> Iterator[str]:
    """The files of a checkout and of those nested in it. `location` is its path in the root."""
    if checkout.git_dir:
        if (repository := git.common_dir(checkout.git_dir)) in outer_repositories:
            return  # another work tree of the same repository has its own index
        outer_repositories |= {repository}

    @lru_cache(maxsize=4096)
    def as_boundary(folder: str) -> str:
        """The folder if it is a link, a checkout or unreadable, which git does not enter; otherwise empty."""
        try:
            return folder if _is_boundary(f"{checkout.folder}/{folder}") else ""
        except OSError as error:
            problems.add_folder(paths.join(location, folder), error.strerror or "")
            return folder

    @lru_cache(maxsize=64)
    def outermost_boundary(folder: str) -> str:
        """The outermost boundary at or above a folder, or "" if there is none."""
        return next(filter(as_boundary, reversed(list(paths.self_and_parents(folder)))), "")

    # Git does not look past a boundary, so for a path beyond one it is asked about the boundary.
    paths_beyond: dict[str, set[str]] = {}
    git_paths = set()
    for path in under:
        if boundary := outermost_boundary(paths.parent(path)):
            paths_beyond.setdefault(boundary, set()).add(path[len(boundary) + 1 :])
        git_paths.add(boundary or path)

    boundaries, warnings = set(), list[str]()
    wants_all, prefix = "" in under, f"{location}/" if location else ""
    for path, is_checkout in respelling.on_disk(checkout, _git_entries(checkout, _pathspecs(git_paths), warnings)):
        if boundary := outermost_boundary(path if is_checkout else paths.parent(path)):
            if boundary == path and stats.is_link(checkout.folder / path) and paths.covers(under, path):
                yield prefix + path
            boundaries.add(boundary)
        elif is_checkout and os.path.isdir(checkout.folder / path):
            continue  # a submodule that is not checked out
        elif wants_all or paths.covers(under, path):
            yield prefix + path
    _record_warnings(warnings, checkout, location, problems)

    for boundary in sorted(boundaries):
        folder = checkout.folder / boundary
        inner_paths = {""} if paths.covers(under, boundary) else paths_beyond.get(boundary)
        if inner_paths and not stats.is_link(folder) and (git_folder := git.git_dir(folder)):
            try:
                yield from _list_checkout(
                    git.Checkout(folder, folder, git_folder),
                    prefix + boundary,
                    inner_paths,
                    outer_repositories,
                    problems,
                )
            except FreshdexError as error:
                problems.add_folder(prefix + boundary, error.message)


def _is_boundary(folder: str) -> bool:
    try:
        if stat.S_ISLNK(stats.lstat(folder).st_mode):
            return True
        os.lstat(f"{folder}/.git")
    except (FileNotFoundError, NotADirectoryError):
        return False
    return git.git_dir(Path(folder)) is not None


def _pathspecs(wanted: set[str]) -> list[str]:
    """A few paths that cover all the wanted ones: the deepest are replaced with their folders."""
    depth = max(path.count("/") for path in wanted)
    while len(wanted) > _MAX_PATHSPECS or sum(map(len, wanted)) > _MAX_PATHSPEC_CHARS:
        wanted = {paths.parent(path) if path.count("/") == depth else path for path in wanted}
        depth -= 1
    # Git starts at the folder that all pathspecs share, even one that it would not enter from the top, as in a
    # submodule that has lost its .git. With ".git", which matches nothing, they share none.
    return [] if "" in wanted else [*sorted(wanted), ".git"]


def _git_entries(checkout: git.Checkout, pathspecs: Iterable[str], warnings: list[str]) -> Iterator[tuple[str, bool]]:
    """Each path that git tracks or would add, and whether git takes it for a repository of its own."""
    args = respelling.ls_files(checkout, ("-t", "--stage", "--others", "--exclude-standard"), pathspecs)
    previous = None
    for record in checkout.records(*args, warnings=warnings):
        if record[0] == "?":
            yield record[2:].removesuffix("/"), record[-1] == "/"
        elif (path := record.partition("\t")[2]) != previous:  # a merge conflict has an entry for each side
            previous = path
            if _stays_inside(path):
                yield path, record.startswith(git.SUBMODULE_MODE, 2)


def _stays_inside(path: str) -> bool:
    """Git checks paths as it writes an index, not as it reads one, and an index can come in an archive."""
    enclosed = f"/{path}/".replace(os.sep, "/")
    return "/../" not in enclosed and "//" not in enclosed and "/.git/" not in enclosed


def _record_warnings(warnings: list[str], checkout: git.Checkout, location: str, problems: Problems) -> None:
    for action, name, reason in (match.groups() for match in map(_WARNING.fullmatch, warnings) if match):
        path = paths.below(checkout.folder, checkout.top / name)
        if path is None or reason in ("No such file or directory", "Not a directory"):
            continue

        path = paths.join(location, path)
        if action == "could not open directory":
            problems.add_folder(path, reason)
        elif reason == "Permission denied" and not paths.covers(problems.unreadable, path):
            problems.add(path, reason)
