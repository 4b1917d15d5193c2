"""The few dozen chunks that are worth ranking: by keyword, by name, by vector, and by a stack trace's lines."""

import math
from collections.abc import Sequence, Set
from itertools import compress, groupby
from typing import Literal, NamedTuple

import numpy as np

from freshdex.core.places import KINDS
from freshdex.core.records import FileRecord
from freshdex.core.terms import path_terms
from freshdex.languages.names import is_test
from freshdex.queries.search.intent import Intent
from freshdex.queries.search.meaning import Meaning
from freshdex.queries.source import Source
from freshdex.store import Floats, StoredChunk

BY_KEYWORD = 60
BY_VECTOR = 15
BY_NAME = 30
OTHER_KINDS = 20  # tests and docs are fetched apart, so that they cannot crowd out the code, nor it them
# Once a chunk holds this share of the query, the nearest by vector add nothing, and the scan for them is saved.
WELL_COVERED = 0.7


class Candidate(NamedTuple):
    source: Source
    record: FileRecord
    chunk: StoredChunk
    kind: str
    length: int  # of its terms, with its path's
    counts: list[int]  # in those, of each of the intent's keywords, joined words and pairs
    frame: float  # 1 for the innermost frame of a stack trace, and less further out


def gather(
    intent: Intent,
    sources: Sequence[Source],
    meaning: Meaning,
    wanted: int,
    by: Literal["auto", "vector", "both"] = "auto",
) -> list[Candidate]:
    """Each source's candidates in turn, by path. Fewer than `wanted` means that there are no more.

    `by` is "vector", "both", or "auto": by vector only if need be.
    """
    by_source: list[list[Candidate]] = [[] for _ in sources]
    if by != "vector":
        for candidates, source, ids in zip(by_source, sources, _by_keyword(intent, sources, wanted), strict=True):
            frames = _frames(intent, source) if intent.places else {}
            candidates += _read(intent, source, ids.union(frames), frames)

    lacking = wanted - sum(map(len, by_source))
    if (
        by != "auto"
        or lacking > 0
        or not any(_covers(intent, candidate) for candidates in by_source for candidate in candidates)
    ):
        for candidates, source in zip(by_source, sources, strict=True):
            nearest = set(meaning.nearest(source, max(BY_VECTOR, wanted) if lacking > 0 else BY_VECTOR))
            candidates += _read(intent, source, nearest - {candidate.chunk.id for candidate in candidates}, {})

    # Ids depend on the order of edits. This order does not, so ties fall as they would in a clean build.
    return [
        candidate
        for candidates in by_source
        for candidate in sorted(candidates, key=lambda candidate: (candidate.record.path, candidate.chunk.start_byte))
    ]


def similarities(candidates: Sequence[Candidate], meaning: Meaning) -> tuple[Floats, Floats]:
    """`Meaning.of`, for candidates from any sources."""
    groups = [list(group) for _, group in groupby(candidates, lambda candidate: id(candidate.source))]
    cosines, near = np.hstack(
        [meaning.of(group[0].source, [candidate.chunk.id for candidate in group]) for group in groups]
    )
    return cosines, near


def _covers(intent: Intent, candidate: Candidate) -> bool:
    return sum(compress(intent.weights.values(), candidate.counts)) >= WELL_COVERED * intent.total_weight


def _read(intent: Intent, source: Source, ids: Set[int], frames: dict[int, float]) -> list[Candidate]:
    """Those chunks, with their keywords counted."""
    if not ids:
        return []
    chunks = source.snapshot.chunks(list(ids))
    records = source.snapshot.records(list({chunk.file for chunk in chunks}))
    paths = {file: path_terms(record.path) for file, record in records.items()}
    positions = {term: position for position, term in enumerate(intent.weights)}
    sought = [f" {term} " for term in (*intent.weights, *intent.joined)]
    pairs = [(f" {pair} ", positions[pair.split()[0]], positions[pair.split()[1]]) for pair in intent.pairs]

    candidates = []
    for chunk in chunks:
        text, record = f" {chunk.terms} {paths[chunk.file]} ", records[chunk.file]
        counts = [*map(text.count, sought)]
        for pair, first, second in pairs:
            counts.append(counts[first] and counts[second] and pair in text)
        kind = "test" if record.kind == "code" and is_test(chunk.symbol) else record.kind
        candidates.append(Candidate(source, record, chunk, kind, len(text), counts, frames.get(chunk.id, 0.0)))
    return candidates


def _by_keyword(intent: Intent, sources: Sequence[Source], wanted: int) -> list[set[int]]:
    """Each source's share of the best chunks of them all."""
    weights = {term: math.sqrt(weight) for term, weight in intent.weights.items()}
    weights |= {term: math.sqrt(weight) / 2 for term, weight in intent.joined.items()}
    indexes = [(source.snapshot.keywords, source.file_ids) for source in sources]
    ids_by_source = [
        set(index.defining(list(intent.names), files, BY_NAME) if intent.names else ()) for index, files in indexes
    ]

    main = ["code", *intent.kinds]
    for kinds, least in ((main, BY_KEYWORD), ([kind for kind in KINDS if kind not in main], OTHER_KINDS)):
        limit = max(least, wanted)
        scored = [
            (score, source_number, chunk)
            for source_number, (index, files) in enumerate(indexes)
            if any(map(index.count, kinds))
            for chunk, score in index.top(weights, files, limit, kinds).items()
        ]
        for _, source_number, chunk in sorted(scored, reverse=True)[:limit]:
            ids_by_source[source_number].add(chunk)
        wanted -= len(scored)
    return ids_by_source


def _frames(intent: Intent, source: Source) -> dict[int, float]:
    """The chunks at a trace's lines. Its paths are from another machine, so the longest shared ending decides."""
    names = {path.rpartition("/")[2] for path, _ in intent.places}
    files = [record for record in source.files if record.path.rpartition("/")[2] in names]
    frames: dict[int, float] = {}
    for path, line in intent.places:
        shared = {record: _shared_ending(path, record.path) for record in files if line <= record.lines}
        # With folders to go by, a bare file name is not enough: the trace may be in a library's own utils.py.
        fits = [
            record
            for record, count in shared.items()
            if count >= min(2, path.count("/") + 1, record.path.count("/") + 1)
        ]
        best = [record for record in fits if shared[record] == max(shared[other] for other in fits)]
        for record in best if len(best) <= 3 else ():
            chunks = source.snapshot.chunks_of(record.id)
            for chunk in [other for other in chunks if other.start_line <= line <= other.end_line][:1]:
                frames.setdefault(chunk.id, 0.5 + 0.5 / (1 + len(frames)))
    return frames


def _shared_ending(first: str, second: str) -> int:
    pairs = list(zip(first.split("/")[::-1], second.split("/")[::-1], strict=False))
    return next((length for length, (one, other) in enumerate(pairs) if one != other), len(pairs))
