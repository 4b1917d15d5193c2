"""The few dozen chunks that are worth ranking: by keyword, by name, by vector, and by a stack trace's lines."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from freshdex.embedding import Embedder
from freshdex.model import KINDS, FileRecord, FreshdexError
from freshdex.search.intent import Intent
from freshdex.search.source import Source, is_test
from freshdex.store import Damaged, Floats, StoredChunk
from freshdex.terms import GRAMMAR, path_terms, words_except

BY_KEYWORD = 80
BY_VECTOR = 15
BY_NAME = 30
OTHER_KINDS = 20  # tests and docs are fetched apart, so that they cannot crowd out the code, nor it them
QUERY_SECONDS = 2.5  # for a model to load, or a provider to answer

Vectors = Callable[[Source], Floats | None]
_plain_words = words_except(GRAMMAR)


@dataclass(slots=True)
class Candidate:
    source: Source
    record: FileRecord
    chunk: StoredChunk
    kind: str
    length: int  # of its terms, with its path's
    counts: list[int]  # in those, of each of the intent's keywords, joined words and pairs
    frame: float = 0.0  # 1 for the innermost frame of a stack trace, and less further out
    cosine: float = math.nan
    # The cosines of the chunk and of its file, on a scale that every model shares: 0 is the repository's mean.
    near: float = math.nan
    file_near: float = math.nan


@dataclass
class Pool:
    candidates: list[Candidate]
    notes: list[str]


def embedding(text: str, sources: Sequence[Source]) -> Vectors:
    """Starts to embed the query, once for each model, while the keywords are looked up."""
    futures: dict[Embedder, Future[Floats]] = {}
    plain = " ".join(_plain_words(text.encode(errors="replace"))) or text

    def embed(embedder: Embedder, future: Future[Floats]) -> None:
        try:
            # A local model knows the code only by its cards, so it is given the query in the same plain words.
            future.set_result(embedder.embed_query(text if embedder.remote else plain))
        except Exception as error:  # noqa: BLE001 - raised again by the future
            future.set_exception(error)

    for source in sources:
        if (embedder := source.embedder) and source.coverage and embedder not in futures:
            futures[embedder] = Future()
            threading.Thread(
                target=embed, args=(embedder, futures[embedder]), name="freshdex-query", daemon=True
            ).start()

    def vector(source: Source) -> Floats | None:
        if not (source.embedder and source.coverage):
            return None
        future = futures[source.embedder]
        try:
            return future.result(QUERY_SECONDS)
        except TimeoutError:
            late = futures[source.embedder] = Future[Floats]()
            late.set_exception(FreshdexError("provider", f"It gave no answer in {QUERY_SECONDS} s."))
            return late.result()

    return vector


def gather(intent: Intent, sources: Sequence[Source], vectors: Vectors, wanted: int, *, keywords: bool = True) -> Pool:
    pool = Pool([], [])
    matching = _by_keyword(intent, sources, wanted) if keywords else [set() for _ in sources]
    for source, ids in zip(sources, matching, strict=True):
        snapshot = source.snapshot
        frames = _frames(intent, source) if intent.places and keywords else {}
        records: dict[int, FileRecord] = {}
        found = _read(intent, source, ids.union(frames), records)  # while the model is still at work
        similarities = None
        try:
            if (vector := vectors(source)) is not None and source.space:
                similarities = snapshot.similarities(source.space, vector)
        except Damaged:
            raise
        except FreshdexError as error:
            pool.notes.append(f"Ranked by keywords alone, as the model is not available. {error}")
        if similarities:
            nearest = similarities.top(max(BY_VECTOR, wanted - sum(map(len, matching))), source.file_ids)
            found += _read(intent, source, set(nearest).difference(ids, frames), records)
        # Ids depend on the order of edits. This order does not, so ties fall as they would in a clean build.
        found.sort(key=lambda each: (each.record.path, each.chunk.start_byte))
        for each in found if frames else ():
            each.frame = frames.get(each.chunk.id, 0.0)
        if similarities and found:
            mean = min(similarities.mean, 0.99) if snapshot.keywords.size > 10 else 0.0
            cosines, files = similarities.of([each.chunk.id for each in found]), sorted(records)
            by_file = dict(zip(files, _rescale(similarities.of_files(files), mean), strict=True))
            for each, cosine, near in zip(found, cosines.tolist(), _rescale(cosines, mean), strict=True):
                each.cosine, each.near, each.file_near = cosine, near, by_file[each.chunk.file]
        pool.candidates += found
    return pool


def _read(intent: Intent, source: Source, ids: set[int], records: dict[int, FileRecord]) -> list[Candidate]:
    """Those chunks, with their keywords counted. Their files are added to `records`."""
    chunks = source.snapshot.chunks(list(ids)) if ids else []
    if files := {chunk.file for chunk in chunks} - records.keys():
        records |= source.snapshot.records(list(files))
    paths = {file: path_terms(record.path) for file, record in records.items()}
    at = {term: at for at, term in enumerate(intent.weights)}
    sought = [f" {term} " for term in (*intent.weights, *intent.joined)]
    pairs = [(f" {pair} ", at[pair.split()[0]], at[pair.split()[1]]) for pair in intent.pairs]
    found = []
    for chunk in chunks:
        text, record = f" {chunk.terms} {paths[chunk.file]} ", records[chunk.file]
        counts = [*map(text.count, sought)]
        counts += [counts[first] and counts[second] and pair in text for pair, first, second in pairs]
        kind = "test" if record.kind == "code" and is_test(chunk.symbol) else record.kind
        found.append(Candidate(source, record, chunk, kind, len(text), counts))
    return found


def _rescale(cosines: Floats, mean: float) -> list[float]:
    return list(np.maximum((cosines - mean) / (1 - mean), 0).tolist())


def _by_keyword(intent: Intent, sources: Sequence[Source], wanted: int) -> list[set[int]]:
    """Each source's share of the best chunks of them all."""
    weights = {term: math.sqrt(weight) for term, weight in intent.weights.items()}
    weights |= {term: math.sqrt(weight) / 2 for term, weight in intent.joined.items()}
    indexes = [(source.snapshot.keywords, source.file_ids) for source in sources]
    found = [
        set(index.defining(list(intent.names), files, BY_NAME) if intent.names else ()) for index, files in indexes
    ]
    main = ["code", *intent.kinds]
    for kinds, least in ((main, BY_KEYWORD), ([kind for kind in KINDS if kind not in main], OTHER_KINDS)):
        limit = max(least, wanted)
        scored = [
            (score, at, chunk)
            for at, (index, files) in enumerate(indexes)
            if any(map(index.count, kinds))
            for chunk, score in index.top(weights, files, limit, kinds).items()
        ]
        for _, at, chunk in sorted(scored, reverse=True)[:limit]:
            found[at].add(chunk)
        wanted -= len(scored)
    return found


def _frames(intent: Intent, source: Source) -> dict[int, float]:
    """The chunks at a trace's lines. Its paths are from another machine, so the longest shared ending decides."""
    names = {path.rpartition("/")[2] for path, _ in intent.places}
    files = [record for record in source.files if record.path.rpartition("/")[2] in names]
    found: dict[int, float] = {}
    for path, line in intent.places:
        shared = {record: _shared_ending(path, record.path) for record in files if line <= record.lines}
        # With folders to go by, a bare file name is not enough: the trace may be in a library's own utils.py.
        fits = [
            record
            for record, count in shared.items()
            if count >= min(2, path.count("/") + 1, record.path.count("/") + 1)
        ]
        best = [record for record in fits if shared[record] == max(shared[each] for each in fits)]
        for record in best if len(best) <= 3 else ():
            chunks = source.snapshot.chunks_of(record.id)
            for chunk in [each for each in chunks if each.start_line <= line <= each.end_line][:1]:
                found.setdefault(chunk.id, 0.5 + 0.5 / (1 + len(found)))
    return found


def _shared_ending(first: str, second: str) -> int:
    pairs = list(zip(first.split("/")[::-1], second.split("/")[::-1], strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
