"""The steps of a query that are the same for a folder on this machine and for a team's repository."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import Hit
from freshdex.indexing import backfill
from freshdex.models import Embedder
from freshdex.models.gate import Gate
from freshdex.queries.source import Source
from freshdex.store import Store
from freshdex.workspace.roots import Target


def aim(query: Query, resolve: Callable[[Where], list[Target]]) -> list[Target]:
    where = query.where
    if not query.starts_from_file:
        return resolve(where)
    home = resolve(replace(where, paths=where.paths[:1]))[0]
    rest = replace(where, paths=where.paths[1:])
    targets = resolve(rest) if rest != Where() else [replace(home, prefixes=())]
    if all(target.root != home.root for target in targets):
        targets.append(home)
    origin = home.prefixes[0] if home.prefixes else ""
    return [replace(target, origin=origin) if target.root == home.root else target for target in targets]


@contextmanager
def open_source(
    target: Target, root: str, store: Store, query: Query, embedder: Embedder | None, gate: Gate
) -> Iterator[Source]:
    space = backfill.space_of(embedder, gate) if embedder else None
    with store.snapshot() as snapshot:
        yield Source(target.name, root, snapshot, query, gate, target.prefixes, embedder, space, target.origin)


def whole_file(source: Source) -> Hit:
    record = source.file(source.prefixes[0] if source.prefixes else "")
    return source.hit(record, 1, max(record.lines, 1), None, source.text(record.id).decode())


def keyword_notes(sources: Sequence[Source]) -> list[str]:
    snapshots = [source.snapshot for source in sources]
    lags = any(each.version.last_chunk and each.keywords.version != each.version for each in snapshots)
    return ["The keyword index is being rewritten, so the latest changes may be missing."] * lags


def lacks_vectors(source: Source) -> bool:
    return source.query.uses_vectors and source.embedder is not None and source.coverage < 1


def vector_note(coverage: float, cure: str) -> str:
    return f"Vectors cover {math.floor(coverage * 100)}% of the code, so ranking leans on keywords. {cure}"


def only(targets: list[Target]) -> Target:
    if len(targets) > 1:
        raise FreshdexError("bad_request", "Ask for one repository at a time.")
    return targets[0]
