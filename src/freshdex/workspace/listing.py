"""Which files a root holds. Git decides, and each file belongs to the nearest checkout around it."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings
from freshdex.workspace import git, paths
from freshdex.workspace.policy import Policy

# Git tries every pathspec on every file, and Windows allows a command 32,000 characters.
_MAX_PATHSPECS = 64
_MAX_PATHSPEC_CHARS = 16_000
_SHOWN = 5
_WARNING = re.compile(r"(could not open directory|unable to access) '(.*)': (.*)", re.DOTALL)


class Problems:
    """What could not be read in one scan."""

    def __init__(self) -> None:
        self.unreadable: set[str] = set()  # folders whose content is unknown, which is not the same as empty
        self.count = 0
        self._first: list[str] = []

    def add(self, path: str, reason: str) -> None:
        self.count += 1
        if len(self._first) < _SHOWN:
            self._first.append(f"Cannot read {path or '.'!r}: {reason.rstrip('.')}.")

    def add_folder(self, path: str, reason: str) -> None:
        if not paths.covers(self.unreadable, path):
            self.unreadable.add(path)
            self.add(path, reason)

    def notes(self) -> list[str]:
        more = self.count - len(self._first)
        return self._first + ([f"{more:,} more could not be read."] if more else [])


def list_files(root: Path, under: Sequence[str], wanted: Callable[[str], bool], problems: Problems) -> Iterator[str]:
    """Each file at or below the paths in `under`, once. A tracked file is named even if it is gone from the disk."""
    if not os.path.isdir(root) or os.path.realpath(root) != str(root):
        raise FreshdexError("bad_root", f"{root} is no longer a folder. Restore it, or run `freshdex clean`.")
    if not under:
        return
    state = paths.state_below(root)
    ours = (f"{state}/",) if state else ()
    for path in _list(git.checkout(root), "", paths.outermost(under), frozenset(), problems):
        if not path.startswith(ours) and wanted(path):
            yield path


def any_refusal(root: Path, settings: IndexSettings) -> bool:
    """Whether any of the root's files must stay on this machine."""
    policy = Policy(root, settings)
    files = list_files(root, [""], policy.wanted, Problems())
    return not (policy.found[""].allow_remote and all(map(policy.allows_remote, files)))


def left_out_notes(root: Path, named: Sequence[str], settings: IndexSettings) -> list[str]:
    """For paths that turned out to hold no indexed file: what leaves each out, and how to search it anyway."""
    policy = Policy(root, settings)
    notes = [note for path in named[:_SHOWN] if (note := _left_out_note(root, path, policy))]
    if len(named) > _SHOWN:
        notes.append(f"{len(named) - _SHOWN:,} more of the paths hold no indexed file.")
    return notes


def _left_out_note(root: Path, path: str, policy: Policy) -> str | None:
    if listed := next(list_files(root, [path], bool, Problems()), None):
        source = policy.excluded_by(listed)
        return source and f"{path or '.'!r} is not indexed, as `exclude` or `include` in {source} leaves it out."
    if not is_ignored(root, path):
        return None
    cure = f"pass --root {str(root / path)!r}" if (root / path).is_dir() else "add it with `git add -f`"
    return f"{path!r} is ignored by git, so it is not indexed. To search it, {cure}."


def is_ignored(root: Path, path: str) -> bool:
    """Whether git ignores a path, or a checkout that it is in. Each checkout answers for its own part."""
    checkout, at = git.checkout(root), ""
    for folder in reversed(list(paths.lineage(path))):
        nested = git.git_dir(root / folder)
        if (nested or folder == path) and checkout.ignored([folder.removeprefix(at)], unless_tracked=True):
            return True
        if nested:
            checkout, at = git.Checkout(root / folder, root / folder, nested), f"{folder}/"
    return False


def _list(
    checkout: git.Checkout, at: str, under: set[str], around: frozenset[Path], problems: Problems
) -> Iterator[str]:
    """The files of a checkout and of those in it. It is `at` in the root, inside the repositories `around`."""
    if checkout.git_dir:
        if (repository := git.common_dir(checkout.git_dir)) in around:
            return  # another work tree of the same repository has its own index
        around |= {repository}

    @lru_cache(maxsize=4096)
    def border(folder: str) -> str:
        """The outermost link, checkout or unreadable folder at or above a folder; "" if there is none."""
        try:
            return folder if _is_border(f"{checkout.folder}/{folder}") else ""
        except OSError as error:
            problems.add_folder(paths.join(at, folder), error.strerror or "")
            return folder

    @lru_cache(maxsize=64)
    def first_border(folder: str) -> str:
        return next(filter(border, reversed(list(paths.lineage(folder)))), "")

    # Git does not look past a border, so for a path beyond one it is asked about the border.
    beyond: dict[str, set[str]] = {}
    asked = set()
    for path in under:
        if edge := first_border(paths.parent(path)):
            beyond.setdefault(edge, set()).add(path[len(edge) + 1 :])
        asked.add(edge or path)

    nested, warnings = set(), list[str]()
    everything, prefix = "" in under, f"{at}/" if at else ""
    for path, is_checkout in _entries(checkout, _pathspecs(asked), warnings):
        if edge := first_border(path if is_checkout else paths.parent(path)):
            if edge == path and os.path.islink(checkout.folder / path) and paths.covers(under, path):
                yield prefix + path
            nested.add(edge)
        elif is_checkout and os.path.isdir(checkout.folder / path):
            continue  # a submodule that is not checked out
        elif everything or paths.covers(under, path):
            yield prefix + path
    _report(warnings, checkout, at, problems)

    for edge in sorted(nested):
        folder = checkout.folder / edge
        inner = {""} if paths.covers(under, edge) else beyond.get(edge)
        if inner and not os.path.islink(folder) and (found := git.git_dir(folder)):
            try:
                yield from _list(git.Checkout(folder, folder, found), prefix + edge, inner, around, problems)
            except FreshdexError as error:
                problems.add_folder(prefix + edge, error.message)


def _is_border(folder: str) -> bool:
    try:
        if stat.S_ISLNK(os.lstat(folder).st_mode):
            return True
        os.lstat(f"{folder}/.git")
    except (FileNotFoundError, NotADirectoryError):
        return False
    return git.git_dir(Path(folder)) is not None


def _pathspecs(asked: set[str]) -> list[str]:
    """A few paths that cover all those asked for: the deepest give way to their folders."""
    depth = max(path.count("/") for path in asked)
    while len(asked) > _MAX_PATHSPECS or sum(map(len, asked)) > _MAX_PATHSPEC_CHARS:
        asked = {paths.parent(path) if path.count("/") == depth else path for path in asked}
        depth -= 1
    # Git starts at the folder that all pathspecs share, even one that it would not enter from the top, as in a
    # submodule that has lost its .git. With ".git", which matches nothing, they share none.
    return [] if "" in asked else [*sorted(asked), ".git"]


def _entries(checkout: git.Checkout, pathspecs: Iterable[str], warnings: list[str]) -> Iterator[tuple[str, bool]]:
    """Each path that git tracks or would add, and whether git takes it for a repository of its own."""
    args = ("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard", "--", *pathspecs)
    previous = None
    for record in checkout.records(*args, warnings=warnings):
        if record[0] == "?":
            yield record[2:].removesuffix("/"), record[-1] == "/"
        elif (path := record.partition("\t")[2]) != previous:  # a merge conflict has an entry for each side
            previous = path
            if _stays_inside(path):
                yield path, record.startswith("160000", 2)


def _stays_inside(path: str) -> bool:
    """Git checks paths as it writes an index, not as it reads one, and an index can come in an archive."""
    enclosed = f"/{path}/".replace(os.sep, "/")
    return "/../" not in enclosed and "//" not in enclosed and "/.git/" not in enclosed


def _report(warnings: list[str], checkout: git.Checkout, at: str, problems: Problems) -> None:
    for found in filter(None, map(_WARNING.fullmatch, warnings)):
        path = paths.below(checkout.folder, checkout.top / found[2])
        if path is None or found[3] in ("No such file or directory", "Not a directory"):
            continue
        path = paths.join(at, path)
        if found[1] == "could not open directory":
            problems.add_folder(path, found[3])
        elif found[3] == "Permission denied" and not paths.covers(problems.unreadable, path):
            problems.add(path, found[3])
