"""The two queries whose answers are ranked: `search` and `related`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from freshdex.embedding import Reranker
from freshdex.model import FreshdexError, Hit, Query, Results
from freshdex.search import ranking, signals
from freshdex.search.candidates import Candidate, gather, similarities
from freshdex.search.intent import Intent, understand
from freshdex.search.meaning import Meaning, of_text
from freshdex.search.source import Source, enclosing, page

DEFAULT_K = 10
RERANKED = 100
DEEPEST = 2000  # how far `offset` can go

Ranked = list[tuple[Candidate, float]]


def search(query: Query, sources: Sequence[Source], reranker: Reranker | None) -> Results:
    wanted = _wanted(query)
    meaning = Meaning() if query.mode == "keyword" else of_text(query.text, sources)
    intent = understand(query.text, [source.snapshot.keywords for source in sources])
    depth = max(wanted, RERANKED) if reranker else wanted
    notes = meaning.notes
    candidates = gather(intent, sources, meaning, depth, "vector") if query.mode == "semantic" else []
    if not (semantic := bool(candidates)):
        candidates = gather(intent, sources, meaning, depth)
        if query.mode == "semantic":
            notes.append("There are no vectors to search by meaning, so this answer is by keywords.")
    if query.similarity_threshold is not None and candidates:
        cosines, _ = similarities(candidates, meaning)
        if np.isnan(cosines).all():
            notes.append("The similarity threshold was not applied, as no vectors were used.")
        else:
            candidates = list(compress(candidates, cosines >= query.similarity_threshold))
    if not candidates:
        return page(query, [], 0, weak=True, notes=tuple(notes))

    file = signals.file_numbers(candidates)
    measured = signals.measure(intent, candidates, file)
    breadth = signals.breadth(intent, measured)
    cosines, near = similarities(candidates, meaning)
    measured |= signals.meaning(intent, near)
    weights = ranking.weights_for(measured)
    answerable = ranking.answerable(measured, signals.fit(intent, measured), weights)
    if semantic:
        scores = cosines.astype(float)
    else:
        broad = ranking.chance(breadth, weights.breadth)
        scores = answerable * ranking.rank(measured, file, [each.kind for each in candidates], broad, weights)
    ranked = _best(candidates, scores, depth)
    if reranker and reranker.remote and not all(source.allow_remote for source in sources):
        notes.append("Not reranked, as a repository refuses remote providers.")
    elif reranker:
        try:
            ranked = _rerank(reranker, query.text, ranked)
        except FreshdexError as error:
            notes.append(f"The reranker failed, so the first order stands. {error}")
    return _answer(query, intent, ranked[:wanted], weak=answerable < ranking.WEAK, notes=tuple(notes))


def related(query: Query, sources: Sequence[Source], home: Source, path: str) -> Results:
    record = home.file(path)
    if query.line > record.lines or not record.chunks:
        message = f"{path!r} has {record.lines:,} lines{'' if record.chunks else ' and no text'}. Give a line in it."
        raise FreshdexError("bad_request", message)
    origin = min(
        home.snapshot.chunks_of(record.id),
        key=lambda each: max(each.start_line - query.line, query.line - each.end_line, 0),
    )
    vector = home.snapshot.vector(home.space, origin.id) if home.space else None
    intent = understand(home.snapshot.excerpt(origin).decode(), [source.snapshot.keywords for source in sources])
    intent = replace(intent, names={}, places=[], kinds=frozenset({record.kind} - {"code"}))
    meaning = Meaning(lambda each: vector if each.space == home.space else None)
    candidates = [
        each
        for each in gather(intent, sources, meaning, _wanted(query) + 2, "both")
        if (each.source.root, each.record.id, each.chunk.start_byte) != (home.root, record.id, origin.start_byte)
    ]
    if not candidates:
        return page(query, [], 0, notes=tuple(meaning.notes))
    measured = signals.measure(intent, candidates, signals.file_numbers(candidates))
    measured |= signals.meaning(intent, similarities(candidates, meaning)[1])
    alike = np.mean([measured[name] for name in ("keywords", "coverage", "meaning") if name in measured], axis=0)
    scores = alike * np.where([each.kind == record.kind for each in candidates], 1, 0.75)
    return _answer(query, intent, _best(candidates, scores, _wanted(query)), notes=tuple(meaning.notes))


def _wanted(query: Query) -> int:
    return min(query.offset + (query.k or DEFAULT_K), DEEPEST)


def _best(candidates: Sequence[Candidate], scores: signals.Column, limit: int) -> Ranked:
    best: dict[tuple[str, int, int], tuple[Candidate, float]] = {}
    for at in np.argsort(-scores, kind="stable").tolist():
        each = candidates[at]
        # A summary's chunk shows the same lines as its file's first.
        best.setdefault((each.source.root, each.chunk.file, each.chunk.start_byte), (each, float(scores[at])))
        if len(best) == limit:
            break
    return list(best.values())


def _rerank(reranker: Reranker, text: str, ranked: Ranked) -> Ranked:
    top = [each for each, _ in ranked[:RERANKED]]
    shown = [
        f"{each.record.path} {each.chunk.symbol}\n{each.source.snapshot.excerpt(each.chunk).decode()}" for each in top
    ]
    scored = sorted(zip(top, reranker.rerank(text, shown), strict=True), key=lambda pair: -pair[1])
    return scored + [(each, min(score, scored[-1][1])) for each, score in ranked[RERANKED:]]


def _answer(query: Query, intent: Intent, ranked: Ranked, *, notes: tuple[str, ...], weak: bool = False) -> Results:
    hits = [_hit(each, score, _label(each, intent), query.signatures) for each, score in ranked[query.offset :]]
    return page(query, hits, len(ranked), weak=weak, notes=notes)


def _label(candidate: Candidate, intent: Intent) -> str:
    """A chunk may hold several definitions. It goes by the one that was asked for, or else by its largest."""
    chunk = candidate.chunk
    asked = intent.names.keys() & f"{chunk.types} {chunk.names}".split()
    if not asked or not asked.isdisjoint(chunk.symbol.split(".")):
        return chunk.symbol
    inside = (each for each in candidate.source.symbols(chunk.file) if chunk.start_line <= each.start_line)
    return next((each.qualified for each in inside if each.name in asked), chunk.symbol)


def _hit(candidate: Candidate, score: float, label: str, with_signature: bool) -> Hit:
    source, record, chunk = candidate.source, candidate.record, candidate.chunk
    around = next(enclosing(source.symbols(record.id), [chunk.start_line])) if with_signature and chunk.symbol else None
    inside = around and around.start_line < chunk.start_line and around.qualified == chunk.symbol
    text = source.snapshot.excerpt(chunk).decode()
    rounded = float(f"{min(max(score, 0.0), 1.0):.4g}")
    signature = around.signature if around and inside else None
    return source.hit(record, chunk.start_line, chunk.end_line, label, text, rounded, signature=signature)
