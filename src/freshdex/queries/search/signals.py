"""The evidence that ranking weighs. Each signal is one number for each candidate, and says why it is here."""

import math
import re
from functools import lru_cache

import numpy as np

from freshdex.core.terms import STOP_TERMS, terms
from freshdex.queries.search import file_names
from freshdex.queries.search.file_names import FileName
from freshdex.queries.search.intent import Intent
from freshdex.queries.search.pool import Column, Counts, Pool, best_in_file
from freshdex.store import Floats, StoredChunk

Signals = dict[str, Column]

# BM25's k1. It is high for keywords, as code that is about a thing names it again and again.
_KEYWORD_SATURATION, _NEAR_SATURATION, _NAME_SATURATION = 3.0, 2.0, 1.2
_WELL_COVERED = 0.7  # of a query's weight
_FULL_FUNCTION = 25  # lines
_UNKNOWN_FUNCTIONS = 0.6  # what is usual, for a chunk that was not parsed or is no program

_QUESTION = re.compile(r"(?i)\s*(how|what|where|which|why|when|who)\b")
_QUOTES_CODE = re.compile(r"""[`'"(#:\d]|\w[_.]\w""")
_IDENTIFIER = re.compile(r"\w[_.]\w|[a-z][A-Z]|`|::")
_INFLECTED = re.compile(r"\w+(s|ing|ed)\b")
_SMALL_TALK = frozenset({"a", "an", "the", "my", "i", "is", "it"})


def measure(pool: Pool) -> Signals:
    """All that need no vector, so that this is done while the model works."""
    intent = pool.intent
    names = [file_names.of(record.path) for record in pool.records]
    # Square roots keep one word from deciding.
    softened = {term: math.sqrt(weight) for term, weight in intent.weights.items()}
    keywords = _relative(pool.text.total(softened, _KEYWORD_SATURATION))
    coverage = pool.text.total(intent.weights)
    is_code = pool.roles == "code"
    frames = np.array([candidate.frame for candidate in pool.candidates])
    return {
        # BM25 of the chunk with its scope and path.
        "keywords": keywords,
        # The same, where each word counts through its best near word. The user says "purge" and the code `clean`.
        "near_words": _relative(pool.text.total_of_best(intent.near.values(), _NEAR_SATURATION)),
        # One chunk with every word beats one that repeats a single word.
        "coverage": coverage,
        "filler": _filler(intent, coverage),
        # The query's "join set" is there as `JoinSet`.
        "joined": pool.text.total(intent.joined, _KEYWORD_SATURATION),
        # Words that are neighbours in the query are neighbours here.
        "phrase": pool.text.total_of_pairs(intent.pairs),
        # A name says what a definition is for, and its body only how.
        "name": _near_share(intent, pool.names),
        "whole_name": np.array([_whole_name(intent, candidate.chunk) for candidate in pool.candidates]),
        **_definitions(pool),
        # BM25 favours scraps, which rarely answer anything.
        "size": np.log([found.chunk.end_line - found.chunk.start_line + 1 for found in pool.candidates]) / 4,
        **_functions(pool),
        "file_name": pool.per_file(_file_name_shares(intent, names)),
        "path": pool.per_file(_near_share(intent, pool.paths)),
        # The right lines are often beside the best match.
        "file_best": best_in_file(keywords, pool.file),
        "tested": _tested(pool, names, keywords) * is_code,
        # Vendored, generated and example code is seldom what is meant.
        "vendored": pool.per_file([name.vendored for name in names]) * is_code,
        **_roles(pool, coverage),
        # The query is a stack trace, which passes through here.
        "frame": frames if intent.is_trace or not intent.is_report else np.zeros_like(frames),
        **(_of_report(pool, names, frames) if intent.is_report else {}),
    }


def meaning(pool: Pool, near: Floats) -> Signals:
    """The signals that need vectors, if any candidate has one. One that has none yet is taken as typical."""
    missing = np.isnan(near)
    if missing.all():
        return {}
    filled = (np.where(missing, np.median(near[~missing]), near) if missing.any() else near).astype(float)
    return {
        # The chunk means what the query does.
        "meaning": filled,
        "file_meaning": best_in_file(filled, pool.file),
        # Only meaning can match the words that are nowhere in the code, so it leads once they are most of the query.
        "other_words": filled * max(1 - 1 / pool.intent.total_weight, 0) ** 2,
    }


def of_hints(pool: Pool) -> Signals:
    hints = pool.intent.hints
    if not hints:
        return {}
    all_terms = {term: weight for hint in hints for term, weight in hint.items()}
    # A hint as rare as this picks out a definition by itself.
    named = [pool.names.total(hint) / max(sum(hint.values()), 10) for hint in hints]
    return {
        "hint_keywords": _relative(pool.text.total(all_terms, _NAME_SATURATION)),
        # A guessed identifier may be right in part.
        "hint_coverage": np.mean([pool.text.total(hint) / sum(hint.values()) for hint in hints], axis=0),
        "hint_name": np.max(named, axis=0),
    }


def wording(intent: Intent, signals: Signals) -> dict[str, float]:
    """Evidence on which kind of query this is."""
    words = intent.text.lower().split()
    return {
        "prior": 1.0,
        "is_question": bool(_QUESTION.match(intent.text)),
        "quotes_code": bool(_QUOTES_CODE.search(intent.text)),
        "has_identifier": bool(_IDENTIFIER.search(intent.text)),
        "is_no_command": bool(_INFLECTED.match(words[0])),
        "length": math.log(min(len(words), 20)),
        "lists_things": "and" in words,
        "is_sentence": min(sum(word in _SMALL_TALK for word in words), 3),
        "names_a_file": float(signals["file_name"].max()),
        "covered": float(signals["coverage"].max()),
    } | ({"meaning": float(signals["meaning"].max())} if "meaning" in signals else {})


def fit(intent: Intent, signals: Signals) -> dict[str, float]:
    """Evidence on whether anything here answers the query at all."""
    covered = np.minimum(signals["coverage"] / intent.total_weight, 1)
    evidence = {
        "prior": 1.0,
        "covered": float(covered.max()),
        "terms": math.log(min(len(intent.weights), 8) + 1),
        "phrase": float(signals["phrase"].max()),
    }
    return evidence | ({"meaning": float(signals["meaning"].max())} if "meaning" in signals else {})


def _relative(scores: Column) -> Column:
    return scores / max(float(scores.max()), 1e-9)


def _near_share(intent: Intent, counts: Counts) -> Column:
    """How much of the query each text holds, in its own words or near ones."""
    whole = sum(max(group.values(), default=0) for group in intent.near.values())
    return counts.total_of_best(intent.near.values()) / (whole or 1)


def _filler(intent: Intent, coverage: Column) -> Column:
    """Where some chunk holds the query, those that hold none of it were fetched only to fill the page."""
    return np.where(coverage == 0, float(coverage.max() >= _WELL_COVERED * intent.total_weight), 0.0)


def _definitions(pool: Pool) -> Signals:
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


def _whole_name(intent: Intent, chunk: StoredChunk) -> float:
    """The query has every word of a name that is defined here, in any order: "feed get refreshed" is `RefreshFeed`.

    Of the functions that have such a name, the long one does the work, and the short ones pass it on.
    """
    shares = [
        sum(map(intent.weights.__getitem__, parts))
        for parts in map(_parts, chunk.names.split())
        if parts <= intent.weights.keys()
    ]
    if not shares:
        return 0.0
    lengths = [end - start + 1 for start, end in _function_spans(chunk) if start >= chunk.start_line]
    return max(shares) * math.log(max([1, *lengths])) / 4


@lru_cache(maxsize=20_000)
def _parts(name: str) -> frozenset[str]:
    whole, *parts = terms(name).split() or [""]
    return frozenset(parts or [whole]) - STOP_TERMS


def _function_spans(chunk: StoredChunk) -> list[tuple[int, int]]:
    lines = [*map(int, chunk.functions.split())]
    return list(zip(lines[::2], lines[1::2], strict=True))


def _functions(pool: Pool) -> Signals:
    """What code does is in its functions, not in imports and fields. A function is met best at its start."""
    shares, starts = np.full((2, len(pool.candidates)), _UNKNOWN_FUNCTIONS)
    for index, (_, record, chunk, role, *_) in enumerate(pool.candidates):
        if role in ("code", "test") and record.parse_status in ("parsed", "errors"):
            spans = _function_spans(chunk)
            inside = sum([min(end, chunk.end_line) - max(start, chunk.start_line) + 1 for start, end in spans])
            shares[index] = min(max(inside, 0) / (chunk.end_line - chunk.start_line + 1), 1)
            worths = [_worth(end - start + 1) * (1 if start >= chunk.start_line else 0.3) for start, end in spans]
            starts[index] = 1 + math.log(0.07 + max(worths, default=0)) / 2.7  # from about 0 to 1
    return {"in_function": shares, "function_start": starts}


def _worth(lines: int) -> float:
    """A one-line getter has no behaviour to ask about. A function of a third of the full length has a half."""
    return math.exp(-0.6 * math.log(min(max(lines, 1) / _FULL_FUNCTION, 1)) ** 2)


def _file_name_shares(intent: Intent, names: list[FileName]) -> list[float]:
    """The query spells out the file's name, or what it abbreviates. One common word of many counts for little."""
    starts = {term[:end] for term in intent.weights for end in range(3, len(term))} | intent.query_terms
    longer = tuple(term for term in intent.weights if len(term) > 3)

    def share(name: FileName) -> float:
        spelling = [term for term in intent.weights if any(term[:3] == part[:3] for part in name.parts)]
        return min(sum(map(intent.weights.__getitem__, spelling)) + intent.joined.get(name.term, 0), 1)

    return [
        math.sqrt(share(name)) if name.term in intent.query_terms or name.is_spelt(starts, longer) else 0
        for name in names
    ]


def _tested(pool: Pool, names: list[FileName], keywords: Column) -> Column:
    """The file's tests match, and tests describe code in the words of those who use it."""
    best: dict[tuple[str, ...], float] = {}
    for index in np.flatnonzero(pool.roles == "test"):
        subject = names[pool.file[index]].subject
        best[subject] = max(best.get(subject, 0), keywords[index])
    return pool.per_file([best.get(name.subject, 0) for name in names])


def _roles(pool: Pool, coverage: Column) -> Signals:
    """Code comes first, unless the query asks for tests or docs, or no code holds even half as much of it."""
    is_code, is_wanted = pool.roles == "code", np.isin(pool.roles, [*pool.intent.kinds])
    penalty = float(min(2 * coverage[is_code].max(initial=0) / coverage.max(), 1)) if coverage.any() else 1.0
    return {"not_code": ~(is_code | is_wanted) * penalty, "wanted_kind": is_wanted.astype(float)}


def _of_report(pool: Pool, names: list[FileName], frames: Column) -> Signals:
    """A report's title, identifiers, paths and trace say more than its prose."""
    intent = pool.intent
    return {
        "title": _relative(pool.text.total(intent.title, _NAME_SATURATION)),
        "title_name": _relative(pool.names.total(intent.title)),
        "identifiers": _relative(pool.text.total(intent.identifiers, _NAME_SATURATION)),
        "cited_file": pool.per_file([any(spelling in intent.text for spelling in name.spellings) for name in names]),
        "cited_line": frames,
    }
