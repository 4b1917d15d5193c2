"""The evidence that ranking weighs. Each signal is one number for each candidate, and says why it is here."""

import math
import re
from collections.abc import Sequence, Set
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from freshdex.core.terms import path_terms, terms, words_except
from freshdex.languages.names import FOLDER_STEMS
from freshdex.queries.search.candidates import WELL_COVERED, Candidate
from freshdex.queries.search.intent import Intent
from freshdex.store import Floats

Column = NDArray[np.float64]

_SATURATION = 3.0  # BM25's k1. It is high, as code that is about a thing names it again and again.
_LENGTH_NORM = 0.5  # BM25's b
_USUAL_LENGTH = 900  # characters of terms in a chunk

_VENDORED = re.compile(
    r"(?i)(^|[/_.-])(vendor(ed)?|third.?party|deps|node_modules|dist|generated|examples?|samples?|demos?|bench\w*"
    r"|docs?|website|deprecated|legacy|compat)(_src)?/|[._]min\.|_bench"
)
_INTERNAL = re.compile(r"(^|/)_?(internals?|private|detail|impl|v\d)/")
_QUESTION = re.compile(r"(?i)\s*(how|what|where|which|why|when|who)\b")
_QUOTES_CODE = re.compile(r"""[`'"(#:\d]|\w[_.]\w""")
_words = words_except(())


class _Path(NamedTuple):
    term_set: frozenset[str]
    name: str  # the file's name as one term
    parts: list[str]
    vendored: bool
    internal: bool


@lru_cache(maxsize=8192)
def _path(path: str) -> _Path:
    *folders, file = path.split("/")
    stem = file.lstrip(".").partition(".")[0]
    stem = folders[-1] if stem in FOLDER_STEMS and folders else stem
    all_terms = frozenset(path_terms(path).split())
    parts = [part for part in terms(" ".join(_words(stem.encode(errors="replace")))).split() if len(part) > 1]
    name = terms(stem).partition(" ")[0]
    return _Path(all_terms, name, parts, bool(_VENDORED.search(path)), bool(_INTERNAL.search(path)))


def file_numbers(candidates: Sequence[Candidate]) -> NDArray[np.intp]:
    """For each candidate, the number of its file, from 0. A file's candidates stand together."""
    numbers: dict[tuple[int, int], int] = {}
    return np.array(
        [numbers.setdefault((id(candidate.source), candidate.record.id), len(numbers)) for candidate in candidates]
    )


class _Pool(NamedTuple):
    """The candidates, and what several signals need to know of them."""

    intent: Intent
    candidates: Sequence[Candidate]
    file: NDArray[np.intp]
    paths: list[_Path]  # one for each file
    counts: Column  # a row for each candidate: the keywords, then the joined words, then the pairs
    saturated: Column  # the same, as BM25 counts them


def measure(intent: Intent, candidates: Sequence[Candidate], file: NDArray[np.intp]) -> dict[str, Column]:
    """All but `meaning`, so that this is done while the model works."""
    _, records, _, kinds, lengths, term_counts, frames = zip(*candidates, strict=True)
    paths = [_path(record.path) for record in dict(zip(file.tolist(), records, strict=True)).values()]
    counts = np.array(term_counts, np.float64)
    damping = _SATURATION * (1 - _LENGTH_NORM + _LENGTH_NORM * np.array(lengths) / _USUAL_LENGTH)
    pool = _Pool(intent, candidates, file, paths, counts, counts / (counts + damping[:, None]))

    keywords, coverage, file_name = _keywords(pool), _coverage(pool), _file_name_match(pool)
    is_code = np.array([kind == "code" for kind in kinds])
    is_wanted_kind = np.array([kind in intent.kinds for kind in kinds])
    return {
        "keywords": keywords,
        "coverage": coverage,
        "filler": _filler(pool, coverage),
        "joined": _joined(pool),
        "phrase": _phrase(pool),
        **_definitions(pool),
        "size": _size(pool),
        "file_name": file_name,
        "whole_file_name": (file_name == 1).astype(float),
        "path": _path_match(pool),
        "file_best": _best_in_file(pool, keywords),
        # The public face of a package is meant more often than its internals.
        "internal": _per_file(pool, [path.internal for path in paths]),
        # Vendored, generated and example code is seldom what is meant.
        "vendored": _per_file(pool, [path.vendored for path in paths]) * is_code,
        "not_code": _not_code(coverage, is_code, is_wanted_kind),
        # The query asks for this kind of file.
        "wanted_kind": is_wanted_kind.astype(float),
        # A stack trace passes through here.
        "frame": np.array(frames),
    }


def _keywords(pool: _Pool) -> Column:
    """BM25 of the chunk with its scope and path, relative to the best. Square roots keep one word from deciding."""
    scores = pool.saturated[:, : len(pool.intent.weights)] @ np.sqrt([*pool.intent.weights.values()])
    return np.asarray(scores / max(float(scores.max()), 1e-9))


def _coverage(pool: _Pool) -> Column:
    """One chunk with every word beats one that repeats a single word."""
    return np.asarray((pool.counts[:, : len(pool.intent.weights)] > 0) @ np.array([*pool.intent.weights.values()]))


def _filler(pool: _Pool, coverage: Column) -> Column:
    """Where some chunk holds the query, those that hold none of it were fetched only to fill the page."""
    return np.where(coverage == 0, float(coverage.max() >= WELL_COVERED * pool.intent.total_weight), 0.0)


def _joined(pool: _Pool) -> Column:
    """The query's "join set" is there as `JoinSet`."""
    start, joined = len(pool.intent.weights), pool.intent.joined
    return np.asarray(pool.saturated[:, start : start + len(joined)] @ np.array([*joined.values()]))


def _phrase(pool: _Pool) -> Column:
    """Words that are neighbours in the query are neighbours here."""
    start = len(pool.intent.weights) + len(pool.intent.joined)
    return np.asarray((pool.counts[:, start:] > 0) @ np.array([*pool.intent.pairs.values()]))


def _definitions(pool: _Pool) -> dict[str, Column]:
    """A name is defined here. For "definition" the query is that name, and for "mentioned" it only holds it.

    A query that is a name means a type more often than a method or a constructor.
    """
    names, zeros = pool.intent.names, np.zeros(len(pool.candidates))
    if not names:
        return {"definition": zeros, "mentioned": zeros}

    def weight(defined: str) -> float:
        return max((names[name] for name in names.keys() & defined.split()), default=0.0)

    types = np.array([weight(candidate.chunk.types) for candidate in pool.candidates])
    defined = np.maximum(types, [weight(candidate.chunk.names) for candidate in pool.candidates])
    if pool.intent.is_name:
        return {"definition": defined + types, "mentioned": zeros}
    return {"definition": zeros, "mentioned": defined}


def _size(pool: _Pool) -> Column:
    """BM25 favours scraps, which rarely answer anything."""
    return np.asarray(
        np.log([candidate.chunk.end_line - candidate.chunk.start_line + 1 for candidate in pool.candidates]) / 4
    )


def _file_name_match(pool: _Pool) -> Column:
    """The query spells out the file's name, or what it abbreviates."""
    keywords, query_terms = pool.intent.weights, pool.intent.query_terms
    starts = {term[:end] for term in keywords for end in range(3, len(term))} | query_terms
    longer = tuple(term for term in keywords if len(term) > 3)
    return _per_file(
        pool, [1.0 if path.name in query_terms else _share_matched(path.parts, starts, longer) for path in pool.paths]
    )


def _path_match(pool: _Pool) -> Column:
    """The path holds the query's words."""
    weights = pool.intent.weights
    return _per_file(
        pool, [math.fsum(map(weights.__getitem__, path.term_set.intersection(weights))) for path in pool.paths]
    )


def _best_in_file(pool: _Pool, keywords: Column) -> Column:
    """The right lines are often beside the best match."""
    best = np.zeros(len(pool.paths))
    np.maximum.at(best, pool.file, keywords)
    return best[pool.file]


def _not_code(coverage: Column, is_code: NDArray[np.bool_], is_wanted_kind: NDArray[np.bool_]) -> Column:
    """Code comes first, unless the query asks for tests or docs, or no code holds even half as much of it."""
    penalty = min(2 * coverage[is_code].max(initial=0) / coverage.max(), 1) if coverage.any() else 1
    return np.where(is_code | is_wanted_kind, 0.0, float(penalty))


def _per_file(pool: _Pool, values: Sequence[float]) -> Column:
    return np.array(values, np.float64)[pool.file]


def meaning(intent: Intent, near: Floats) -> dict[str, Column]:
    """The signals that need vectors, if any candidate has one. One that has none yet is taken as typical."""
    missing = np.isnan(near)
    if missing.all():
        return {}
    filled = (np.where(missing, np.median(near[~missing]), near) if missing.any() else near).astype(float)
    return {
        # The chunk means what the query does.
        "meaning": filled,
        # Only meaning can match the words that are nowhere in the code, so it leads once they are most of the query.
        "other_words": filled * max(1 - 1 / intent.total_weight, 0) ** 2,
    }


def breadth(intent: Intent, signals: dict[str, Column]) -> dict[str, float]:
    """Evidence on whether the query is about a topic, where each file counts once, or about particular lines."""
    return {
        "prior": 1.0,
        "is_question": bool(_QUESTION.match(intent.text)),
        "quotes_code": bool(_QUOTES_CODE.search(intent.text)),
        "length": float(np.log(min(len(intent.text.split()), 20))),
        "lists_things": " and " in intent.text,
        "names_a_file": float(signals["file_name"].max()),
        "covered": float(signals["coverage"].max()),
    }


def fit(intent: Intent, signals: dict[str, Column]) -> dict[str, float]:
    """Evidence on whether anything here answers the query at all."""
    covered = np.minimum(signals["coverage"] / intent.total_weight, 1)
    evidence = {"prior": 1.0, "covered": float(covered.max()), "terms": float(np.log(min(len(intent.weights), 8) + 1))}
    return evidence | ({"meaning": float(signals["meaning"].max())} if "meaning" in signals else {})


def _share_matched(parts: list[str], starts: Set[str], longer: tuple[str, ...]) -> float:
    """The share of a name's parts that begin a word of the query, or begin with one."""
    return sum([part in starts or part.startswith(longer) for part in parts]) / max(len(parts), 1)
