"""The steps of a query that are the same for a folder on this machine and for a team's repository."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from freshdex.embedding import Embedder
from freshdex.gate import Gate
from freshdex.indexing import backfill
from freshdex.model import FreshdexError, Hit, Query, Where
from freshdex.search.source import Source
from freshdex.store import Store
from freshdex.workspace.roots import Target


def aim(query: Query, resolve: Callable[[Where], list[Target]]) -> tuple[list[Target], tuple[int, str] | None]:
    """The repositories to read; for `related`, also which of them holds the file, and its path there."""
    where = query.where
    if query.operation != "related":
        return resolve(where), None
    home = resolve(replace(where, paths=where.paths[:1]))[0]
    rest = replace(where, paths=where.paths[1:])
    targets = resolve(rest) if rest != Where() else [replace(home, prefixes=())]
    if all(target.root != home.root for target in targets):
        targets.append(home)
    at = [target.root for target in targets].index(home.root)
    return targets, (at, home.prefixes[0] if home.prefixes else "")


@contextmanager
def open_source(
    target: Target, root: str, store: Store, query: Query, embedder: Embedder | None, gate: Gate
) -> Iterator[Source]:
    space = backfill.space_of(embedder, gate) if embedder else None
    with store.snapshot() as snapshot:
        yield Source(target.name, root, snapshot, query, gate, target.prefixes, embedder, space)


def whole_file(source: Source) -> Hit:
    record = source.file(source.prefixes[0] if source.prefixes else "")
    return source.hit(record, 1, max(record.lines, 1), None, source.text(record.id).decode())


def keyword_notes(sources: Sequence[Source]) -> list[str]:
    snapshots = [source.snapshot for source in sources]
    lags = any(each.version.last_chunk and each.keywords.version != each.version for each in snapshots)
    return ["The keyword index is being rewritten, so the latest changes may be missing."] * lags


def lacks_vectors(source: Source) -> bool:
    ranks = source.query.ranked and source.query.mode != "keyword"
    return ranks and source.embedder is not None and source.coverage < 1


def vector_note(coverage: float, cure: str) -> str:
    return f"Vectors cover {math.floor(coverage * 100)}% of the code, so ranking leans on keywords. {cure}"


def only(targets: list[Target]) -> Target:
    if len(targets) > 1:
        raise FreshdexError("bad_request", "Ask for one repository at a time.")
    return targets[0]
