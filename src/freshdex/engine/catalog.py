"""What the engine needs from wherever its repositories are: folders on this machine, or a team's registry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from freshdex.api.query import Query
from freshdex.core.origins import Clone
from freshdex.core.places import Where
from freshdex.core.results import Results, Status
from freshdex.indexing.reconcile import Run
from freshdex.models.gate import Gate
from freshdex.queries.source import Source
from freshdex.store import Store
from freshdex.workspace.repos import Repo
from freshdex.workspace.roots import Target

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class CallerLocation:
    owner: bool = False  # it came through the socket that only this user can reach
    folder: str | None = None  # an MCP client's project folder
    clone: Clone | None = None  # the work tree that it is in, if it came by URL


@dataclass(frozen=True)
class OpenRepository:
    """A repository that has passed the freshness barrier, for the length of one read."""

    target: Target
    root: str  # as answers give it
    store: Store
    gate: Gate
    stale: str | None  # why it may be behind
    vector_advice: str  # how the vectors that it lacks will be made, or why they are not
    notes: Sequence[str] = ()
    run: Run | None = None  # the reconcile under way, if it is in this process
    commit: str = ""


class Catalog(Protocol):
    """Finds, opens and refreshes repositories. Safe to share between threads."""

    # False for a team. Its callers' folders mean nothing here, and no caller but the owner may learn a path of ours.
    has_folders: bool

    @property
    def busy(self) -> bool:
        """Whether the service must stay up."""

    def locate(self, where: Where, caller: CallerLocation) -> Where:
        """Checks a place that a caller of the service names, and puts it in this catalog's terms."""

    def read(
        self, where: Where, deadline: float, work: Callable[[list[OpenRepository]], T], query: Query | None = None
    ) -> T:
        """Waits until the repositories are current, or the deadline. `work` may be run again if the store fails."""

    def annotate(self, results: Results, stale: list[str], sources: Sequence[tuple[OpenRepository, Source]]) -> Results:
        """Adds the notes that say why the answer may be stale, and what else it lacks."""

    def refresh(self, where: Where, *, force: bool = False) -> list[Status]:
        """Fetches what has a URL, and orders its text and vectors to be indexed."""

    def status(self, where: Where) -> list[Status]:
        """May index text, but starts no model."""

    def loaded(self) -> list[Status]: ...

    def registered(self) -> list[Repo]: ...

    def add(self, source: str, name: str | None, *, branch: str | None, discover: bool, owner: bool) -> Repo: ...

    def remove(self, name: str) -> Repo: ...

    def start(self, first: Where | None) -> None:
        """Begins a service's background work, with the place that its first client is about to ask for."""

    def settings_changed(self) -> None:
        """The rules for indexing or watching are now different."""

    def unload_idle(self, seconds: float) -> None: ...

    def clean(self) -> tuple[list[str], int]:
        """Gives the roots whose indexes were dropped, and the number of vectors."""

    def release_files(self) -> bool:
        """Closes all that a forked child must not inherit. False if some of it is in use."""

    def close(self) -> None: ...


def resolve_targets(where: Where, query: Query | None, resolve: Callable[[Where], list[Target]]) -> list[Target]:
    """A query that starts from a file looks in that file's repository, unless it is given other places."""
    if not (query and query.starts_from_file):
        return resolve(where)

    home = resolve(replace(where, paths=where.paths[:1]))[0]
    others = replace(where, paths=where.paths[1:])
    targets = resolve(others) if others != Where() else [replace(home, prefixes=())]
    if all(target.root != home.root for target in targets):
        targets.append(home)

    origin = home.prefixes[0] if home.prefixes else ""
    return [replace(target, origin=origin) if target.root == home.root else target for target in targets]


def lacks_vectors(source: Source) -> bool:
    return source.query.uses_vectors and source.embedder is not None and source.coverage < 1


def vector_note(coverage: float, advice: str) -> str:
    return f"Vectors cover {int(coverage * 100)}% of the code, so ranking leans on keywords. {advice}"
