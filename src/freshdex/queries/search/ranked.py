"""The two queries whose answers are ranked: `search` and `related`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from freshdex.api.operations import RANKED_K, Related, Search
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.results import DetailedResults, Hit, Results
from freshdex.models import Reranker, gate
from freshdex.models.hints import HintWriter
from freshdex.queries.search import details, naming, pasted, ranking, signals
from freshdex.queries.search.candidates import Candidate, gather, similarities
from freshdex.queries.search.intent import Intent, understand
from freshdex.queries.search.meaning import Meaning, of_text
from freshdex.queries.search.pool import Column, Pool
from freshdex.queries.source import Source, indexed_file, page

RERANKED = 100
DEEPEST = 2000  # how far `offset` can go
# Scores depend on which candidates are ranked together. So that every page is a slice of one order, the candidates
# come in rounds of these fixed depths, and a round only adds to the end of the order that the earlier ones made.
DEPTHS = (RANKED_K, 250, DEEPEST)
_AROUND_A_USE = 2  # lines
# Below this best score, an answer that is read as text has more hits and less of each.
_SURE, _UNSURE_K = 0.15, 14

Ranked = list[tuple[Candidate, float]]


@dataclass(frozen=True)
class _Round:
    ranked: Ranked
    exhausted: bool  # a deeper round would find nothing more
    weak: bool = False
    notes: list[str] = field(default_factory=list)


def search(
    request: Search, query: Query, sources: Sequence[Source], reranker: Reranker | None, hint_writer: HintWriter | None
) -> Results:
    hints, hint_notes = _hints(request, sources, hint_writer)
    meaning = Meaning() if request.mode == "keyword" else of_text(request.query, sources)
    intent = understand(request.query, [source.snapshot for source in sources], hints)
    by_vector = request.mode == "semantic" or request.similarity_threshold is not None
    verbatim = pasted.Pasted([], []) if by_vector else pasted.find(request.query, sources)
    first = _search_round(request, intent, sources, meaning, RERANKED if reranker else DEPTHS[0])
    if reranker and first.ranked:
        first = _reranked(first, reranker, request.query, sources)
    if verbatim.places:
        first = _after(verbatim, first)
    ranked = _extended(query, first, lambda depth: _search_round(request, intent, sources, meaning, depth))
    return _answer(query, intent, ranked, weak=first.weak, notes=(*hint_notes, *meaning.notes, *first.notes))


def related(request: Related, query: Query, sources: Sequence[Source]) -> Results:
    home, path = next((source, source.origin) for source in sources if source.origin is not None)
    record = indexed_file(home.snapshot, path)
    if request.line > record.lines or not record.chunks:
        message = f"{path!r} has {record.lines:,} lines{'' if record.chunks else ' and no text'}. Give a line in it."
        raise FreshdexError("bad_request", message)

    origin = min(
        home.snapshot.chunks_of(record.id),
        key=lambda chunk: max(chunk.start_line - request.line, request.line - chunk.end_line, 0),
    )
    vector = home.snapshot.vector(home.space, origin.id) if home.space else None
    intent = understand(home.snapshot.excerpt(origin).decode(), [source.snapshot for source in sources])
    intent = replace(intent, names={}, near={}, identifiers={}, places=[], kinds=frozenset({record.kind} - {"code"}))
    meaning = Meaning(lambda source: vector if source.embedder is home.embedder else None)

    def related_round(depth: int) -> _Round:
        gathered = gather(intent, sources, meaning, depth + 2, "both")
        candidates = [other for other in gathered if _place(other) != (home.root, record.id, origin.start_byte)]
        if not candidates:
            return _Round([], exhausted=True)
        measured = evidence_of(intent, candidates, meaning).signals
        likeness = np.mean([measured[name] for name in ("keywords", "coverage", "meaning") if name in measured], axis=0)
        scores = likeness * np.where([candidate.role == record.role for candidate in candidates], 1, 0.75)
        return _Round(_in_order(candidates, scores), exhausted=len(gathered) < depth + 2)

    ranked = _extended(query, related_round(DEPTHS[0]), related_round)
    return _answer(query, intent, ranked, notes=tuple(meaning.notes))


def _hints(request: Search, sources: Sequence[Source], writer: HintWriter | None) -> tuple[Sequence[str], list[str]]:
    """The asker's own hints, or else the model's; and a note if it wrote none."""
    is_name = len(request.query.split()) == 1 and request.query.isascii()
    if request.hints or not writer or is_name or request.mode == "semantic":
        return request.hints, []
    # A query may quote the code, so it stays here if any of that must.
    if any(source.gate.refuses_any() for source in sources):
        return (), ["No hints were written, as this code may not go to a remote provider."]
    try:
        return writer.hints_for(request.query), []
    except FreshdexError as error:
        return (), [f"Searched without hints, as their model failed. {error}"]


def _search_round(request: Search, intent: Intent, sources: Sequence[Source], meaning: Meaning, depth: int) -> _Round:
    notes = []
    candidates = gather(intent, sources, meaning, depth, "vector") if request.mode == "semantic" else []
    if not (semantic := bool(candidates)):
        candidates = gather(intent, sources, meaning, depth)
        if request.mode == "semantic":
            notes.append("There are no vectors to search by meaning, so this answer is by keywords.")

    exhausted = len(candidates) < depth
    if request.similarity_threshold is not None and candidates:
        cosines, _ = similarities(candidates, meaning)
        if np.isnan(cosines).all():
            notes.append("The similarity threshold was not applied, as no vectors were used.")
        else:
            candidates = list(compress(candidates, cosines >= request.similarity_threshold))
    if not candidates:
        return _Round([], exhausted=True, weak=True, notes=notes)

    evidence = evidence_of(intent, candidates, meaning)
    weights = ranking.weights_for(evidence)
    answerable = ranking.answerable(evidence, weights)
    if semantic:
        scores = similarities(candidates, meaning)[0].astype(float)
    else:
        scores = answerable * ranking.rank(evidence, weights)
    return _Round(_in_order(candidates, scores), exhausted, answerable < ranking.WEAK, notes)


def evidence_of(intent: Intent, candidates: Sequence[Candidate], meaning: Meaning) -> ranking.Evidence:
    pool = Pool(intent, candidates)
    measured = signals.measure(pool) | signals.meaning(pool, similarities(candidates, meaning)[1])
    wording = None if intent.is_report else signals.wording(intent, measured)
    fit = signals.fit(intent, measured)
    return ranking.Evidence(measured, signals.of_hints(pool), wording, fit, pool.file, pool.roles)


def _after(verbatim: pasted.Pasted, first: _Round) -> _Round:
    """The round with the places of a pasted text at its head."""
    head = _in_order(verbatim.places, np.ones(len(verbatim.places)))
    taken = {_place(candidate) for candidate, _ in head}
    rest = [pair for pair in first.ranked if _place(pair[0]) not in taken]
    return replace(first, ranked=head + rest, weak=False, notes=[*first.notes, *verbatim.notes])


def _extended(query: Query, first: _Round, deeper: Callable[[int], _Round]) -> Ranked:
    """The order, far enough to fill the page and to tell whether more follow."""
    ranked, last = first.ranked, first
    for depth in DEPTHS[1:]:
        if last.exhausted or len(ranked) > query.offset + (query.k or _UNSURE_K):
            break
        last, seen = deeper(depth), {_place(candidate) for candidate, _ in ranked}
        ranked = _appended(ranked, [pair for pair in last.ranked if _place(pair[0]) not in seen])
    return ranked[:DEEPEST]


def _appended(ranked: Ranked, more: Ranked) -> Ranked:
    """Scores never rise along an order."""
    return ranked + [(candidate, min(score, ranked[-1][1])) for candidate, score in more]


def _place(candidate: Candidate) -> tuple[str, int, int]:
    """The same for a summary's chunk and its file's first, which show the same lines."""
    return candidate.source.root, candidate.chunk.file, candidate.chunk.start_byte


def _in_order(candidates: Sequence[Candidate], scores: Column) -> Ranked:
    best: dict[tuple[str, int, int], tuple[Candidate, float]] = {}
    for index in np.argsort(-scores, kind="stable").tolist():
        best.setdefault(_place(candidates[index]), (candidates[index], float(scores[index])))
    return list(best.values())


def _reranked(first: _Round, reranker: Reranker, text: str, sources: Sequence[Source]) -> _Round:
    top = [candidate for candidate, _ in first.ranked[:RERANKED]]
    try:
        if reranker.remote and any(source.gate.refuses_all for source in sources):
            raise gate.Refused
        scores = gate.rerank(reranker, text, [(candidate.source.gate, _shown(candidate)) for candidate in top])
    except gate.Refused:
        note = "Not reranked, as some of the best hits may not go to a remote provider."
    except FreshdexError as error:
        note = f"The reranker failed, so the first order stands. {error}"
    else:
        scored = sorted(zip(top, scores, strict=True), key=lambda pair: -pair[1])
        return replace(first, ranked=_appended(scored, first.ranked[RERANKED:]))
    return replace(first, notes=[*first.notes, note])


def _shown(candidate: Candidate) -> gate.FileText:
    path, excerpt = candidate.record.path, candidate.source.snapshot.excerpt(candidate.chunk)
    return gate.FileText(path, f"{path} {candidate.chunk.symbol}\n{excerpt.decode()}")


def _answer(query: Query, intent: Intent, ranked: Ranked, *, notes: tuple[str, ...], weak: bool = False) -> Results:
    is_unsure = weak or bool(query.offset) or not ranked or ranked[0][1] < _SURE
    end = query.offset + (query.k or (_UNSURE_K if is_unsure and query.detail == "whole" else RANKED_K))
    shown = ranked[query.offset : end]
    hits = [_hit(candidate, score, intent) for candidate, score in shown]
    results = page(query, hits, min(len(ranked), end), weak=weak, notes=notes)
    results = replace(results, truncated=results.truncated or len(ranked) > end)
    if not query.detail:
        return results

    found = [(candidate, hit) for (candidate, _), hit in zip(shown, results.results, strict=False)]
    described = details.of_all(found, intent, with_bodies=query.detail == "whole")
    return DetailedResults(**vars(results), details=described, is_unsure=is_unsure)


def _hit(candidate: Candidate, score: float, intent: Intent) -> Hit:
    source, record, chunk = candidate.source, candidate.record, candidate.chunk
    lines = source.snapshot.excerpt(chunk).decode().split("\n")
    label = naming.label(candidate, lines, intent)

    start, end = chunk.start_line, chunk.end_line
    if candidate.is_use_of_key:  # no word of the query would lead a reader to the line
        start, end = max(start, candidate.line - _AROUND_A_USE), min(end, candidate.line + _AROUND_A_USE)
    text = "\n".join(lines[start - chunk.start_line : end - chunk.start_line + 1])

    rounded = float(f"{min(max(score, 0.0), 1.0):.4g}")
    return source.hit(record, start, end, label, text, rounded)
