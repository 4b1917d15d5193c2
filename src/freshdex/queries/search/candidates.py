"""The chunks that are worth ranking: by keyword, by hint, by name, by vector, and by a stack trace's lines."""

import heapq
import math
from collections.abc import Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from freshdex.core.records import FileRecord
from freshdex.languages.names import is_test
from freshdex.languages.roles import ROLES
from freshdex.queries.search.intent import Intent, Weights
from freshdex.queries.search.meaning import Meaning
from freshdex.queries.source import Source
from freshdex.store import Floats, StoredChunk

BY_KEYWORD = 80
BY_VECTOR = 30
BY_NAME = 30
BY_PART = 40  # for the hints, and for a report's title and its identifiers
OTHER_ROLES = 20  # tests and docs are fetched apart, so that they cannot crowd out the code, nor it them
_NEAR_WORDS = 6  # for each word. All of them would take four times as long, and find 4% more of the best chunks.


class Candidate(NamedTuple):
    source: Source
    record: FileRecord
    chunk: StoredChunk
    role: str
    frame: float = 0.0  # 1 for the innermost frame of a stack trace, and less further out
    line: int = 0  # the line that it was found for, if it was for one
    is_use_of_key: bool = False  # that line names the key of a pasted text, and has none of its words


def gather(
    intent: Intent, sources: Sequence[Source], meaning: Meaning, wanted: int, by: Literal["vector", "both"] = "both"
) -> list[Candidate]:
    """Each source's candidates in turn, by path. Fewer than `wanted` means that there are no more."""
    files = [source.file_ids for source in sources]  # read here, as a snapshot's records are for one thread
    with ThreadPoolExecutor(1, "freshdex-keywords") as thread:
        # Neither the keyword index nor the scan of the vectors holds Python's lock, so they run side by side.
        looked_up = thread.submit(_by_keyword, intent, sources, files, wanted) if by == "both" else None
        by_vector = [meaning.nearest(source, max(BY_VECTOR, wanted)) for source in sources]
        by_keyword = looked_up.result() if looked_up else [set() for _ in sources]
    lacking = sum(map(len, by_keyword)) < wanted

    candidates = []
    for source, ids, nearest in zip(sources, by_keyword, by_vector, strict=True):
        frames = _frames(intent, source) if intent.places and by == "both" else {}
        found = read(source, ids.union(frames, nearest if lacking else nearest[: math.ceil(BY_VECTOR / len(sources))]))
        candidates += [
            one._replace(frame=frame[0], line=frame[1]) if (frame := frames.get(one.chunk.id)) else one for one in found
        ]
    return candidates


def read(source: Source, ids: Set[int]) -> list[Candidate]:
    """Those chunks, by path. Ids depend on the order of edits; this does not, so ties fall as in a clean build."""
    chunks = source.snapshot.chunks(list(ids))
    records = source.snapshot.records(list({chunk.file for chunk in chunks}))
    chunks.sort(key=lambda chunk: (records[chunk.file].path, chunk.start_byte))
    return [Candidate(source, record := records[chunk.file], chunk, _role(record, chunk)) for chunk in chunks]


def similarities(candidates: Sequence[Candidate], meaning: Meaning) -> tuple[Floats, Floats]:
    """`Meaning.of`, for candidates from any sources."""
    groups = [list(group) for _, group in groupby(candidates, lambda candidate: id(candidate.source))]
    cosines, near = np.hstack(
        [meaning.of(group[0].source, [candidate.chunk.id for candidate in group]) for group in groups]
    )
    return cosines, near


def _role(record: FileRecord, chunk: StoredChunk) -> str:
    return "test" if record.role == "code" and is_test(chunk.symbol) else record.role


def _by_keyword(
    intent: Intent, sources: Sequence[Source], files: list[list[int] | None], wanted: int
) -> list[set[int]]:
    """Each source's share of the best chunks of them all."""
    ids_by_source = [set[int]() for _ in sources]

    def add(words: list[Weights], roles: list[str], limit: int) -> int:
        scored = [
            (score, number, chunk)
            for number, source in enumerate(sources)
            if words and any(map(source.snapshot.keywords.count, roles))
            for chunk, score in source.snapshot.keywords.top(words, files[number], limit, roles).items()
        ]
        for _, number, chunk in sorted(scored, reverse=True)[:limit]:
            ids_by_source[number].add(chunk)
        return len(scored)

    literal = [
        dict.fromkeys({term, *intent.forms.get(term, ())}, math.sqrt(weight)) for term, weight in intent.weights.items()
    ]
    literal += [{term: math.sqrt(weight) / 2} for term, weight in intent.joined.items()]
    hinted = [{term: weight} for hint in intent.hints for term, weight in hint.items()]
    main = ["code", *intent.kinds]
    others = [role for role in ROLES if role not in main]

    near = [dict(heapq.nlargest(_NEAR_WORDS, word.items(), key=lambda pair: pair[1])) for word in intent.near.values()]
    # Near words include the query's own, so one search serves a plain question.
    has_all_words = near and intent.weights.keys() <= intent.near.keys()
    is_plain = has_all_words and not (intent.is_report or intent.forms or intent.kinds) and wanted < BY_KEYWORD
    joined = [{term: weight * _total(near) / 2} for term, weight in intent.joined.items()]
    found = add(near + joined if near else [], ["code"], BY_PART if intent.is_report else BY_KEYWORD)
    if not is_plain:
        found = add(literal, main, max(BY_KEYWORD, wanted))
    add(literal, others, max(OTHER_ROLES, wanted - found))
    add([{term: weight} for term, weight in intent.identifiers.items()], main, BY_PART)
    add(hinted, main, BY_PART)
    add(hinted, others, OTHER_ROLES // 4)

    for ids, source, source_files in zip(ids_by_source, sources, files, strict=True):
        for names in (intent.names, intent.hinted_names):
            ids.update(source.snapshot.keywords.defining(sorted(names), source_files, BY_NAME) if names else ())
    return ids_by_source


def _total(words: list[Weights]) -> float:
    return sum(max(word.values(), default=0) for word in words)


def _frames(intent: Intent, source: Source) -> dict[int, tuple[float, int]]:
    """The weight and line of each chunk in a trace. Its paths are another machine's, so the longest ending decides."""
    names = {path.rpartition("/")[2] for path, _ in intent.places}
    files = [record for record in source.files if record.path.rpartition("/")[2] in names]
    frames: dict[int, tuple[float, int]] = {}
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
                frames.setdefault(chunk.id, (0.5 + 0.5 / (1 + len(frames)), line))
    return frames


def _shared_ending(first: str, second: str) -> int:
    pairs = list(zip(first.split("/")[::-1], second.split("/")[::-1], strict=False))
    return next((length for length, (one, other) in enumerate(pairs) if one != other), len(pairs))
