"""What a query asks for: its keywords and how much each matters, the names in it, and the kind of file it wants."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from freshdex.core.terms import STOP_TERMS, identifiers, name_term, terms
from freshdex.queries.search import reports, wording
from freshdex.store import Snapshot
from freshdex.store.keywords import idf

MOST_TERMS = 32  # of a pasted page, the rarest are enough
_MOST_LOOKED_UP = 400
_MOST_REWORDED = 16
_ENOUGH_TERMS = 8  # no chunk holds all of a long query, so this many count as all of it

# Whole words, as the stem of "documentation" is that of "document".
_ASKS_FOR = {
    "test": {"test", "tests", "tested", "spec", "specs", "fixture", "unittest"},
    "docs": {"docs", "documentation", "documented", "readme", "guide", "tutorial", "changelog"},
}
_LOOKS_LIKE_CODE = re.compile(r"\w_|_\w|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")

Weights = dict[str, float]


@dataclass(frozen=True)
class Intent:
    """Weights are rarities across the sources. Only terms that some source has are kept."""

    text: str
    weights: Weights  # of the keywords; they sum to 1
    forms: dict[str, set[str]]  # other forms of a keyword, which count as the keyword
    near: dict[str, Weights]  # for each word, also one that the code lacks: itself and its near words
    joined: Weights  # neighbouring words as one identifier
    pairs: Weights  # keywords that stand side by side
    title: Weights  # the keywords of a report's first line
    identifiers: Weights  # the identifiers in a report, each as one term
    hints: list[Weights]  # the terms of each hint
    query_terms: frozenset[str]  # every term of the query, joined ones too
    names: Weights  # words that may name a definition
    hinted_names: frozenset[str]
    is_name: bool  # the whole query is one name
    is_report: bool
    is_trace: bool
    kinds: frozenset[str]
    places: list[tuple[str, int]]  # paths and lines of a stack trace, innermost first
    total_weight: float  # the weight that would be all of the query, counting the words that are nowhere in the code


def understand(text: str, snapshots: Sequence[Snapshot], hints: Sequence[str] = ()) -> Intent:
    size = sum(snapshot.keywords.size for snapshot in snapshots)

    def frequency(term: str) -> int:
        return sum([snapshot.keywords.frequency(term) for snapshot in snapshots])

    def rarities(some_terms: Iterable[str]) -> Weights:
        return {term: idf(count, size) for term in some_terms if (count := frequency(term))}

    is_report = reports.is_report(text)
    body = reports.without_template(text) if is_report else text
    words = _words(body)[:_MOST_LOOKED_UP]
    sequence = terms(body).split()
    counts = Counter(term for term in sequence if term not in STOP_TERMS) or Counter(sequence)
    title_terms = _keywords(reports.title(text)) if is_report else []
    reworded = (title_terms if is_report else list(counts))[:_MOST_REWORDED]

    frequencies = {term: frequency(term) for term in list(counts)[:_MOST_LOOKED_UP]}
    forms = _forms([term for term in reworded if not (term.isascii() and frequencies.get(term))], text, snapshots)
    frequencies |= {term: min(sum(map(frequency, {term, *others})), size) for term, others in forms.items()}
    rarity = {term: idf(count, size) * (1 + math.log(counts[term] or 1)) for term, count in frequencies.items()}
    kept = sorted((term for term in rarity if frequencies[term]), key=rarity.__getitem__, reverse=True)[:MOST_TERMS]
    total = sum(rarity[term] for term in kept) or 1.0
    weights = {term: rarity[term] / total for term in kept}

    neighbours = {_as_one_term(f"{first}_{second}") for first, second in pairwise(words[:MOST_TERMS])} - counts.keys()
    pairs = {
        f"{first} {second}": weights[first] + weights[second]
        for first, second in pairwise(sequence)
        if first in weights and second in weights
    }
    is_name = len(text.split()) == 1
    word_parts = {part for word in words for part in word.lower().split("_")} if len(words) < 30 else set()
    share_known = total / (sum(rarity[term] for term in rarity if not frequencies[term]) + total)
    code_words = reports.code_words(body)[:_MOST_LOOKED_UP] if is_report else []
    return Intent(
        text=text,
        weights=weights,
        forms=forms,
        # A name means itself. And where the code has no word of the query, near words alone would be a wild guess.
        near={term: _near(term, size, frequency) for term in reworded} if weights and not is_name else {},
        joined={term: weight / total for term, weight in rarities(sorted(neighbours)).items()},
        pairs=dict(list(pairs.items())[:MOST_TERMS]),
        title=rarities(title_terms[:MOST_TERMS]),
        identifiers=_rarest(rarities(map(_as_one_term, code_words))),
        hints=[known for hint in dict.fromkeys(hints) if (known := rarities(_keywords(hint)[:_ENOUGH_TERMS]))],
        query_terms=frozenset(counts.keys() | neighbours),
        names=dict.fromkeys(map(name_term, words[-1:]), 1.0)
        if is_name
        else _names(words, code_words, rarity, frequencies),
        hinted_names=frozenset(name_term(word) for hint in hints for word in _words(hint)[-1:]),
        is_name=is_name,
        is_report=is_report,
        is_trace=reports.is_trace(text),
        kinds=frozenset(kind for kind, asking in _ASKS_FOR.items() if not asking.isdisjoint(word_parts)),
        places=reports.frames(text),
        total_weight=(sum(list(weights.values())[:_ENOUGH_TERMS]) or 1.0) / share_known,
    )


def _words(text: str) -> list[str]:
    return [word.decode() for word in identifiers(text.encode(errors="replace"))]


def _keywords(text: str) -> list[str]:
    return [term for term in dict.fromkeys(terms(text).split()) if term not in STOP_TERMS]


def _as_one_term(identifier: str) -> str:
    return terms(identifier).partition(" ")[0]


def _rarest(weights: Weights) -> Weights:
    return dict(sorted(weights.items(), key=lambda pair: -pair[1])[:MOST_TERMS])


def _forms(unmatched: list[str], text: str, snapshots: Sequence[Snapshot]) -> dict[str, set[str]]:
    """An identifier is spelt as it is meant, so only plain words have other forms."""
    plain = {term for word in _words(text) if not _LOOKS_LIKE_CODE.search(word) for term in terms(word).split()}
    found = {
        term: {form for snapshot in snapshots for form in wording.forms(term, snapshot)}
        for term in unmatched
        if term in plain
    }
    return {term: forms for term, forms in found.items() if forms}


def _near(term: str, size: int, frequency: Callable[[str], int]) -> Weights:
    """A near word is worth no more than a word that is as rare as the two of them, on average."""
    own = idf(max(frequency(term), 1), size)
    cosines = {term: 1.0} | wording.near_words(term)
    return {
        other: cosine * math.sqrt(own * idf(count, size))
        for other, cosine in cosines.items()
        if (count := frequency(other))
    }


def _names(words: list[str], code_words: list[str], rarity: Weights, frequencies: dict[str, int]) -> Weights:
    named = [word for at, word in enumerate(words) if _LOOKS_LIKE_CODE.search(word) or (at and word[0].isupper())]
    weights = {
        name_term(word): rarity[term] for word in named + code_words if frequencies.get(term := _as_one_term(word))
    }
    heaviest = max((weight for term, weight in rarity.items() if frequencies[term]), default=1.0)
    return {name: weight / heaviest for name, weight in _rarest(weights).items()}
