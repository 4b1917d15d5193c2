"""From the paths and names in a request to the roots that answer it. On every query's path, so it runs no git."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.spelling import real_path, same_path
from freshdex.workspace import git, listing, paths, repos


@dataclass(frozen=True)
class Target:
    root: Path
    name: str
    prefixes: tuple[str, ...]  # files or folders below the root; none means all of it
    origin: str | None = None  # the file that a query starts from, if that is here


def resolve(where: Where) -> list[Target]:
    """One target for each distinct root, in the order given."""
    if where.root is not None and where.repos:
        raise FreshdexError("bad_request", "Give a root or the names of repositories, not both.")
    if where.root is not None:
        locations = _prefixes_in_roots([paths.as_root(_require_absolute(where.root))], where.paths)
    elif where.repos:
        locations = _prefixes_in_roots([paths.as_root(repo.root) for repo in repos.named(where.repos)], where.paths)
    elif where.paths:
        locations = map(_root_and_prefix, where.paths)
    else:
        raise FreshdexError("bad_request", "Say where to look: give a path, or the name of a repository.")

    prefixes_by_root: dict[Path, dict[str, None]] = {}  # each inner dict is an ordered set
    for root, prefix in locations:
        prefixes_by_root.setdefault(root, {})[prefix] = None

    registered = []
    with suppress(FreshdexError):  # a list that cannot be read stops only the requests that need it
        registered = [repo for repo in repos.registered() if not repo.discover]
    return [
        Target(root, _name(root, registered), () if "" in prefixes else tuple(prefixes))
        for root, prefixes in prefixes_by_root.items()
    ]


def root_of(folder: str) -> Path:
    """The root that a folder belongs to, whether or not it may be indexed."""
    real = Path(real_path(folder))
    return git.work_tree(real) or real


def contains(root: Path, path: str) -> bool:
    """Whether a path is part of this root's index. Only for a path in a nested repository is git asked."""
    real = Path(real_path(path))
    if not real.is_relative_to(root) or paths.too_broad(root):
        return False

    top = git.work_tree(real)
    nested = paths.below(root, top) if top else None
    return not nested or (top not in siblings(root) and not listing.is_ignored(root, nested))


def siblings(root: Path) -> list[Path]:
    """The other work trees of the same git repository."""
    if (git_folder := git.git_dir(root)) is None:
        return []

    common = git.common_dir(git_folder)
    links = [git.read_path_file(file) for file in sorted(common.glob("worktrees/*/gitdir"))]
    tops = dict.fromkeys(link.parent for link in (common, *links) if link)
    return [top for top in tops if top != root and (other := git.git_dir(top)) and git.common_dir(other) == common]


def _name(root: Path, registered: list[repos.Repo]) -> str:
    return next((repo.name for repo in registered if same_path(repo.root, str(root))), root.name)


def _require_absolute(path: str) -> str:
    if not os.path.isabs(path):
        raise FreshdexError("bad_request", f"{path!r} is a relative path. Give an absolute one, or use --repo.")
    return path


def _root_and_prefix(requested: str) -> tuple[Path, str]:
    path = paths.existing(_require_absolute(requested))
    folder = path if path.is_dir() else path.parent
    root = paths.as_root(git.work_tree(folder) or folder)
    return root, paths.below(root, path) or ""


def _prefixes_in_roots(roots: list[Path], requested: tuple[str, ...]) -> Iterator[tuple[Path, str]]:
    """Each path in each root that has it. A path that none has is refused."""
    unmatched = dict.fromkeys(requested or ("",))
    for root in roots:
        for path in requested or ("",):
            with suppress(FreshdexError):
                if (prefix := paths.below(root, paths.existing(root / path))) is not None:
                    unmatched.pop(path, None)
                    yield root, prefix

    for path in unmatched:
        # What is outside gets one answer whether or not it exists, so a remote caller learns nothing of it.
        with suppress(ValueError):
            if all(paths.below(root, Path(real_path(root / path))) is None for root in roots):
                raise FreshdexError("bad_root", f"{path[:300]!r} is outside the repository. Give a path inside it.")
        cure = paths.advice(roots[0], path)
        raise FreshdexError("not_found", f"{path[:300]!r} does not exist in the repository. {cure}")
