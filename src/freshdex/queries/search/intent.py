"""What a query asks for: its keywords and how much each matters, the names in it, and the kind of file it wants."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from freshdex.core.terms import STOP_WORDS, identifiers, name_term, terms
from freshdex.store.keywords import Keywords, idf

MOST_TERMS = 32  # of a pasted page, the rarest are enough
_MOST_LOOKED_UP = 400
_ENOUGH_TERMS = 8  # no chunk holds all of a long query, so this many count as all of it

_STOP_TERMS = frozenset(map(terms, STOP_WORDS))
# Whole words, as the stem of "documentation" is that of "document".
_ASKS_FOR = {
    "test": {"test", "tests", "tested", "spec", "specs", "fixture", "unittest"},
    "docs": {"docs", "documentation", "documented", "readme", "guide", "tutorial", "changelog"},
}
_LOOKS_LIKE_CODE = re.compile(r"\w_|_\w|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
# File "a/b.py", line 12 | b.rs:12 | B.cs:line 12 | b.php(12)
_PLACE = re.compile(r"""(?<![\w.@+/\\-])([\w.@+/\\-]{1,300}\.[A-Za-z]{1,6})(?:", line |:|\(|:line )(\d{1,7})\b""")


@dataclass(frozen=True)
class Intent:
    text: str
    weights: dict[str, float]  # each keyword's rarity across the sources; they sum to 1
    joined: dict[str, float]  # neighbouring words as one identifier, where the code has it
    pairs: dict[str, float]  # keywords that stand side by side
    query_terms: frozenset[str]  # every term of the query, joined ones too
    names: dict[str, float]  # words that may name a definition, by rarity
    is_name: bool  # the whole query is one name
    kinds: frozenset[str]
    places: list[tuple[str, int]]  # paths and lines of a stack trace, innermost first
    total_weight: float  # the weight that would be all of the query, counting the words that are nowhere in the code


def understand(text: str, indexes: Sequence[Keywords]) -> Intent:
    size = sum(index.size for index in indexes)

    def frequency(term: str) -> int:
        return sum(index.frequency(term) for index in indexes)

    words = [word.decode() for word in identifiers(text.encode(errors="replace"))][:_MOST_LOOKED_UP]
    sequence = terms(text).split()
    counts = Counter(term for term in sequence if term not in _STOP_TERMS) or Counter(sequence)

    frequencies = {term: frequency(term) for term in list(counts)[:_MOST_LOOKED_UP]}
    rarity = {term: idf(count, size) * (1 + math.log(counts[term])) for term, count in frequencies.items()}
    kept = sorted((term for term in rarity if frequencies[term]), key=rarity.__getitem__, reverse=True)[:MOST_TERMS]
    total = sum(rarity[term] for term in kept) or 1.0
    weights = {term: rarity[term] / total for term in kept}

    neighbours = {_as_one_term(f"{first}_{second}") for first, second in pairwise(words[:MOST_TERMS])} - counts.keys()
    joined = {term: idf(count, size) / total for term in sorted(neighbours) if (count := frequency(term))}
    pairs = {
        f"{first} {second}": weights[first] + weights[second]
        for first, second in pairwise(sequence)
        if first in weights and second in weights
    }

    word_parts = {part for word in words for part in word.lower().split("_")} if len(words) < 30 else set()
    is_name = len(text.split()) == 1
    named = [
        word for position, word in enumerate(words) if _LOOKS_LIKE_CODE.search(word) or (position and word[0].isupper())
    ]
    heaviest = max(weights.values(), default=1.0)
    names = {name_term(word): weights[term] / heaviest for word in named if (term := _as_one_term(word)) in weights}
    places = [(path.replace("\\", "/"), int(line)) for path, line in _PLACE.findall(text)]
    share_known = total / (sum(rarity[term] for term in rarity if not frequencies[term]) + total)
    return Intent(
        text=text,
        weights=weights,
        joined=joined,
        pairs=dict(list(pairs.items())[:MOST_TERMS]),
        query_terms=frozenset(counts.keys() | neighbours),
        names=dict.fromkeys(map(name_term, words[-1:]), 1.0) if is_name else names,
        is_name=is_name,
        kinds=frozenset(kind for kind, asking in _ASKS_FOR.items() if not asking.isdisjoint(word_parts)),
        places=list(dict.fromkeys(places[::-1] if "most recent call last" in text else places))[:40],
        total_weight=(sum(list(weights.values())[:_ENOUGH_TERMS]) or 1.0) / share_known,
    )


def _as_one_term(identifier: str) -> str:
    return terms(identifier).partition(" ")[0]
