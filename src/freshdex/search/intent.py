"""What a query asks for: its keywords and how much each matters, the names in it, and the kind of file it wants."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from freshdex.store.keywords import Keywords
from freshdex.terms import exact, identifiers, terms

MOST_TERMS = 32  # of a pasted page, the rarest are enough
_MOST_LOOKED_UP = 400

# English grammar. Code is too full of these for their frequency to show how little they mean in a question.
_GRAMMAR = frozenset(
    terms(
        "a an the of to in on at by for from with into as and or but if then than that this these those it its is are "
        "was were be been do does did can could should would will how what where when which who why i we you my our"
    ).split()
)
_ASKS_FOR = {
    "test": frozenset(terms("test tests spec specs fixture unittest").split()),
    "docs": frozenset(terms("doc docs documentation readme guide tutorial changelog manual").split()),
    "config": frozenset(terms("config configuration settings").split()),
}
_LOOKS_LIKE_CODE = re.compile(r"\w_|_\w|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
_PLACE = re.compile(r"""([\w.@+-]{1,100}(?:[/\\][\w.@+-]{1,100}){0,3}\.\w{1,6})(?:", line |:|\(|:line )(\d{1,7})\b""")


@dataclass(frozen=True)
class Intent:
    weights: dict[str, float]  # each keyword's rarity across the sources; they sum to 1
    pairs: list[tuple[str, str]]  # keywords that stand side by side
    joined: dict[str, float]  # such pairs as one identifier, where the code has it
    names: dict[str, float]  # words that may name a definition, and how likely that is
    is_name: bool  # the whole query is one name
    kinds: frozenset[str]
    places: list[tuple[str, int]]  # paths and lines, as in a stack trace
    unknown: float  # the weight of the keywords that are nowhere in the code


def idf(frequency: int, size: int) -> float:
    return math.log(1 + (size - frequency + 0.5) / (frequency + 0.5))


def understand(text: str, indexes: Sequence[Keywords]) -> Intent:
    size = sum(index.size for index in indexes)

    def frequency(term: str) -> int:
        return sum(index.frequency(term) for index in indexes)

    words = [word.decode() for word in identifiers(text.encode(errors="replace"))]
    sequence = terms(text).split()
    counts = Counter(term for term in sequence if term not in _GRAMMAR) or Counter(sequence)
    found = {term: frequency(term) for term in list(counts)[:_MOST_LOOKED_UP]}
    rarity = {term: idf(count, size) * (1 + math.log(counts[term])) for term, count in found.items()}
    kept = sorted((term for term in rarity if found[term]), key=rarity.__getitem__, reverse=True)[:MOST_TERMS]
    total = sum(rarity[term] for term in kept) or 1.0
    weights = {term: rarity[term] / total for term in kept}
    joined = {}
    for first, second in pairwise(words[:MOST_TERMS]):
        term = terms(f"{first}_{second}").partition(" ")[0]
        if term not in counts and term and (count := frequency(term)):
            joined[term] = idf(count, size) / total
    is_name = len(text.split()) == 1
    names = {exact(word): 1.0 for word in words[-1:] if is_name}
    for at, word in enumerate(words[:_MOST_LOOKED_UP]):
        if not is_name and len(names) < MOST_TERMS and (_LOOKS_LIKE_CODE.search(word) or (at and word[0].isupper())):
            names[exact(word)] = 1.0
    return Intent(
        weights=weights,
        pairs=list(dict.fromkeys(pair for pair in pairwise(sequence) if pair[0] in weights and pair[1] in weights))[
            :24
        ],
        joined=joined,
        names=names,
        is_name=is_name,
        kinds=frozenset(kind for kind, asking in _ASKS_FOR.items() if not asking.isdisjoint(counts)),
        places=[(path.replace("\\", "/"), int(line)) for path, line in _PLACE.findall(text)][:200],
        unknown=sum(rarity[term] for term in rarity if not found[term]) / (sum(rarity.values()) or 1.0),
    )
