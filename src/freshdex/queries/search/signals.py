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

_ASIDE = re.compile(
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
    aside: bool
    internal: bool


@lru_cache(maxsize=8192)
def _path(path: str) -> _Path:
    *folders, file = path.split("/")
    stem = file.lstrip(".").partition(".")[0]
    stem = folders[-1] if stem in FOLDER_STEMS and folders else stem
    every = frozenset(path_terms(path).split())
    parts = [part for part in terms(" ".join(_words(stem.encode(errors="replace")))).split() if len(part) > 1]
    name = terms(stem).partition(" ")[0]
    return _Path(every, name, parts, bool(_ASIDE.search(path)), bool(_INTERNAL.search(path)))


def file_numbers(candidates: Sequence[Candidate]) -> NDArray[np.intp]:
    """For each candidate, the number of its file, from 0. A file's candidates stand together."""
    numbers: dict[tuple[int, int], int] = {}
    return np.array([numbers.setdefault((id(each.source), each.record.id), len(numbers)) for each in candidates])


def measure(intent: Intent, candidates: Sequence[Candidate], file: NDArray[np.intp]) -> dict[str, Column]:
    """All but `meaning`, so that this is done while the model works."""
    _, records, chunks, kinds, lengths, counted, frames = zip(*candidates, strict=True)
    paths = [_path(record.path) for record in dict(zip(file.tolist(), records, strict=True)).values()]
    weight = intent.weights

    counts = np.array(counted, np.float64)
    damping = _SATURATION * (1 - _LENGTH_NORM + _LENGTH_NORM * np.array(lengths) / _USUAL_LENGTH)
    saturated = counts / (counts + damping[:, None])
    single, joined = len(weight), len(weight) + len(intent.joined)
    keywords = _relative(saturated[:, :single] @ np.sqrt([*weight.values()]))  # the root: no one word decides
    best = np.zeros(len(paths))
    np.maximum.at(best, file, keywords)

    def defines(names: str) -> float:
        held = intent.names.keys() & names.split()
        return max(map(intent.names.__getitem__, held)) if held else 0.0

    def per_file(values: Sequence[float]) -> Column:
        return np.array(values, np.float64)[file]

    types = defined = np.zeros(len(chunks))
    if intent.names:
        types = np.array([defines(chunk.types) for chunk in chunks])
        defined = np.maximum(types, [defines(chunk.names) for chunk in chunks])
    starts = {term[:end] for term in weight for end in range(3, len(term))} | intent.spoken
    longer = tuple(term for term in weight if len(term) > 3)
    spelt = per_file([1.0 if path.name in intent.spoken else _spelt(path.parts, starts, longer) for path in paths])
    asked = np.array([kind in intent.kinds for kind in kinds])
    code = np.array([kind == "code" for kind in kinds])
    coverage = (counts[:, :single] > 0) @ np.array([*weight.values()])
    rivalled = min(2 * coverage[code].max(initial=0) / coverage.max(), 1) if coverage.any() else 1
    return {
        # BM25 of the chunk with its scope and path.
        "keywords": keywords,
        # One chunk with every word beats one that repeats a single word.
        "coverage": coverage,
        # Where some chunk holds the query, those that hold none of it were fetched only to fill the page.
        "filler": (coverage == 0) * float(coverage.max() >= WELL_COVERED * intent.whole),
        # "join set" is there as `JoinSet`.
        "joined": saturated[:, single:joined] @ np.array([*intent.joined.values()]),
        # Words that are neighbours in the query are neighbours here.
        "phrase": (counts[:, joined:] > 0) @ np.array([*intent.pairs.values()]),
        # The query is a name, and it is defined here; a type is meant more often than a method or a constructor.
        "definition": (defined + types) * intent.is_name,
        # The query mentions a name that is defined here.
        "mentioned": defined * (not intent.is_name),
        # BM25 favours scraps, which rarely answer anything.
        "size": np.log([chunk.end_line - chunk.start_line + 1 for chunk in chunks]) / 4,
        # The query spells out the file's name, or what it abbreviates.
        "file_name": spelt,
        "whole_file_name": (spelt == 1) * 1.0,
        # The path holds the query's words.
        "path": per_file([math.fsum(map(weight.__getitem__, path.term_set.intersection(weight))) for path in paths]),
        # The right lines are often beside the best match.
        "file_best": best[file],
        # The public face of a package is meant more often than its internals.
        "internal": per_file([path.internal for path in paths]),
        # Vendored, generated and example code is seldom what is meant.
        "aside": per_file([path.aside for path in paths]) * code,
        # Code comes first, unless the query asks for tests or docs, or no code holds even half as much of it.
        "not_code": ~(code | asked) * float(rivalled),
        # The query asks for this kind of file.
        "asked": asked * 1.0,
        # A stack trace passes through here.
        "frame": np.array(frames),
    }


def meaning(intent: Intent, near: Floats) -> dict[str, Column]:
    """The signals that need vectors, if any candidate has one. One that is still owed a vector is taken as typical."""
    missing = np.isnan(near)
    if missing.all():
        return {}
    filled = (np.where(missing, np.median(near[~missing]), near) if missing.any() else near).astype(float)
    return {
        # The chunk means what the query does.
        "meaning": filled,
        # Only meaning can match the words that are nowhere in the code, so it leads once they are most of the query.
        "other_words": filled * max(1 - 1 / intent.whole, 0) ** 2,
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
    covered = np.minimum(signals["coverage"] / intent.whole, 1)
    found = {"prior": 1.0, "covered": float(covered.max()), "terms": float(np.log(min(len(intent.weights), 8) + 1))}
    return found | ({"meaning": float(signals["meaning"].max())} if "meaning" in signals else {})


def _spelt(parts: list[str], starts: Set[str], longer: tuple[str, ...]) -> float:
    """The share of a name's parts that begin a word of the query, or begin with one."""
    return sum([part in starts or part.startswith(longer) for part in parts]) / max(len(parts), 1)


def _relative(values: Column) -> Column:
    return values / max(float(values.max()), 1e-9)
