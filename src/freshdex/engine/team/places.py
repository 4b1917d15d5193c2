"""From what a caller names to registered repositories and paths in them. Nothing here looks at this machine's disk."""

import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.origins import Clone, address
from freshdex.core.places import Where
from freshdex.store.postgres.records import State
from freshdex.workspace import names, remote
from freshdex.workspace.roots import Target

EVERY = "*"  # as the name of a repository: all of them

Exists = Callable[[State, str], bool]


def is_on_server(url: str) -> bool:
    return url.lower().startswith("file:")


def root_of(state: State) -> str:
    """What answers give as the repository's root. No two have the same."""
    if is_on_server(state.url):
        return state.name
    return remote.redact(state.url) + (f"#{state.branch}" if state.branch else "")


def locate(where: Where, clone: Clone | None, registered: Sequence[State], exists: Exists) -> Where:
    """`where`, without the caller's own folders. In a clone of a registered repository, they stand for that one."""
    matches = [state for url in (clone.origins if clone else ()) for state in registered if address(state.url) == url]
    # Of one URL's branches, the one that is checked out, or else the remote's own.
    matches.sort(key=lambda state: (not clone or state.branch != clone.branch, bool(state.branch)))
    home = matches[0] if matches else None
    paths = []
    for given in where.paths or ("",):
        path = posixpath.join(where.root or "", given.replace("\\", "/") if clone and clone.windows else given)
        inside = clone.inside(path) if clone else None
        if home and inside is not None and (not inside or _is_absolute(path) or exists(home, inside)):
            paths.append(f"{home.name}/{inside}")
        elif path in ("", ".") or (clone and inside == clone.inside("")):
            return Where()  # the caller's own folder, which is none of the team's: all of them
        elif _is_absolute(path):
            message = "A team index holds registered repositories, and this path is in no clone of one."
            raise FreshdexError("bad_root", f"{message} Name one with --repo, or search here with --no-service.")
        elif home and inside is not None and path.partition("/")[0].casefold() not in names.used_names(registered):
            paths.append(f"{home.name}/{inside}")
        else:
            paths.append(path)
    return Where(tuple(paths))


def resolve(where: Where, registered: Sequence[State], exists: Exists) -> list[Target]:
    """Paths are below each of `where.repos`, or else begin with a repository's name. A target's root is its key."""
    if not registered:
        raise FreshdexError("not_found", "No repository is registered yet. Add one with `freshdex repos add URL`.")
    if where.root is not None:
        raise FreshdexError("bad_root", "A team index has no folders. Name a repository instead of a root.")
    chosen = list(registered) if EVERY in where.repos else [names.find(registered, name) for name in where.repos]
    by_key: dict[str, tuple[State, dict[str, None]]] = {}
    for given in where.paths or ("",):
        path, candidates = _relative(given), chosen or registered
        if path and not chosen:
            name, _, path = path.partition("/")
            candidates = [names.find(registered, name)]
        holders = [state for state in candidates if not path or exists(state, path)]
        if not holders and len(candidates) == 1 and path.partition("/")[0] == candidates[0].name:  # as answers print it
            path = path.partition("/")[2]
            holders = [state for state in candidates if not path or exists(state, path)]
        if not holders:
            raise FreshdexError("not_found", f"{given[:300]!r} is not in the team's index. Check the path.")
        for state in holders:
            by_key.setdefault(state.key, (state, {}))[1][path] = None
    return [
        Target(Path(key), state.name, () if "" in paths else tuple(paths)) for key, (state, paths) in by_key.items()
    ]


def check_source(url: str, name: str | None, branch: str | None, *, owner: bool) -> None:
    if not remote.is_url(url):
        raise FreshdexError("bad_request", "A team index takes git URLs: https://, ssh://, git:// or user@host:path.")
    if is_on_server(url) and not owner:
        raise FreshdexError("forbidden", "A file:// URL can be added only on the server, by the service's own user.")
    names.check(name)
    remote.check_branch(branch)


def choose(url: str, name: str | None, branch: str, registered: Sequence[State]) -> tuple[State | None, str]:
    """The entry that this URL and branch already have, and the name that they are to have."""
    old = next((state for state in registered if (address(state.url), state.branch) == (address(url), branch)), None)
    others = [state for state in registered if state is not old]
    names.check_free(name, others)
    return old, name or (old.name if old else names.unused(address(url).rpartition("/")[2], others))


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:/", path))


def _relative(given: str) -> str:
    path = posixpath.normpath(given)
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise FreshdexError("bad_root", f"{given[:300]!r} is outside the repository. Give a path inside it.")
    return "" if path == "." else path
