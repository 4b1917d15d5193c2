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


def locate(where: Where, clone: Clone | None, known: Sequence[State], exists: Exists) -> Where:
    """`where`, without the caller's own folders. In a clone of a registered repository, they stand for that one."""
    ranked = [each for url in (clone.origins if clone else ()) for each in known if address(each.url) == url]
    # Of one URL's branches, the one that is checked out, or else the remote's own.
    ranked.sort(key=lambda each: (not clone or each.branch != clone.branch, bool(each.branch)))
    home = ranked[0] if ranked else None
    found = []
    for given in where.paths or ("",):
        path = posixpath.join(where.root or "", given.replace("\\", "/") if clone and clone.windows else given)
        inside = clone.inside(path) if clone else None
        if home and inside is not None and (not inside or _is_absolute(path) or exists(home, inside)):
            found.append(f"{home.name}/{inside}")
        elif path in ("", ".") or (clone and inside == clone.inside("")):
            return Where()  # the caller's own folder, which is none of the team's: all of them
        elif _is_absolute(path):
            message = "A team index holds registered repositories, and this path is in no clone of one."
            raise FreshdexError("bad_root", f"{message} Name one with --repo, or search here with --no-service.")
        elif home and inside is not None and path.partition("/")[0].casefold() not in names.taken(known):
            found.append(f"{home.name}/{inside}")
        else:
            found.append(path)
    return Where(tuple(found))


def resolve(where: Where, known: Sequence[State], exists: Exists) -> list[Target]:
    """Paths are below each of `where.repos`, or else begin with a repository's name. A target's root is its key."""
    if not known:
        raise FreshdexError("not_found", "No repository is registered yet. Add one with `freshdex repos add URL`.")
    if where.root is not None:
        raise FreshdexError("bad_root", "A team index has no folders. Name a repository instead of a root.")
    chosen = list(known) if EVERY in where.repos else [names.find(known, name) for name in where.repos]
    found: dict[str, tuple[State, dict[str, None]]] = {}
    for given in where.paths or ("",):
        path, among = _relative(given), chosen or known
        if path and not chosen:
            name, _, path = path.partition("/")
            among = [names.find(known, name)]
        holders = [each for each in among if not path or exists(each, path)]
        if not holders and len(among) == 1 and path.partition("/")[0] == among[0].name:  # as answers print it
            path = path.partition("/")[2]
            holders = [each for each in among if not path or exists(each, path)]
        if not holders:
            raise FreshdexError("not_found", f"{given[:300]!r} is not in the team's index. Check the path.")
        for each in holders:
            found.setdefault(each.key, (each, {}))[1][path] = None
    return [Target(Path(key), each.name, () if "" in paths else tuple(paths)) for key, (each, paths) in found.items()]


def check_source(url: str, name: str | None, branch: str | None, *, owner: bool) -> None:
    if not remote.is_url(url):
        raise FreshdexError("bad_request", "A team index takes git URLs: https://, ssh://, git:// or user@host:path.")
    if is_on_server(url) and not owner:
        raise FreshdexError("forbidden", "A file:// URL can be added only on the server, by the service's own user.")
    names.check(name)
    remote.check_branch(branch)


def choose(url: str, name: str | None, branch: str, known: Sequence[State]) -> tuple[State | None, str]:
    """The entry that this URL and branch already have, and the name that they are to have."""
    old = next((each for each in known if (address(each.url), each.branch) == (address(url), branch)), None)
    others = [each for each in known if each is not old]
    names.check_free(name, others)
    return old, name or (old.name if old else names.unused(address(url).rpartition("/")[2], others))


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:/", path))


def _relative(given: str) -> str:
    path = posixpath.normpath(given)
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise FreshdexError("bad_root", f"{given[:300]!r} is outside the repository. Give a path inside it.")
    return "" if path == "." else path
