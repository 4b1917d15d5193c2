"""Which lines of a search hit matter to a query."""

import re

from freshdex.core.results import Hit

_MAX_WORDS = 40  # bounds the work for a pasted page
_FILLER = frozenset(
    {"and", "are", "does", "for", "from", "how", "that", "the", "this", "what", "when", "where", "with"}
)


def words(query: str) -> list[str]:
    """The query's words, split at case and underscores and without their endings, to be found inside a line."""
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", query).lower())
    significant = [part for part in parts if part not in _FILLER and (len(part) > 2 or not part.isascii())] or parts
    stems = (re.sub(r"(?<=...)(?:ing|ion|ed|es|s|e)$", "", part) for part in significant)
    return list(dict.fromkeys(stems))[:_MAX_WORDS]


def position(line: str, stems: list[str]) -> int:
    """Where the longest of the words is in the line."""
    lower = line.lower()
    return max(0, lower.find(max((stem for stem in stems if stem in lower), key=len, default="")))


def choose(hit: Hit, lines: list[str], stems: list[str], limit: int) -> list[int]:
    """The positions of up to `limit` lines: the definition, those with the query's words, then their neighbours."""
    lower = [line.lower() for line in lines]
    scores = [0.0] * len(lines)
    for stem in stems:
        matching = [index for index, line in enumerate(lower) if stem in line]
        for index in matching:
            scores[index] += 1 + 1 / len(matching)  # a word on every line says little about any
    if (index := _definition(hit, lines)) >= 0:
        scores[index] += 3 * _MAX_WORDS

    # Among equals, a line after a match comes first, and then a line before one.
    padded = [0.0, *scores, 0.0]
    ranked = sorted(
        (index for index, line in enumerate(lines) if line.strip()),
        key=lambda index: (-scores[index], padded[index] == 0, padded[index + 2] == 0, index),
    )
    return sorted(ranked[:limit])


def _definition(hit: Hit, lines: list[str]) -> int:
    if not hit.symbol:
        return -1
    name = re.compile(rf"(?<!\w){re.escape(hit.symbol.rpartition('.')[2])}(?!\w)")
    mentions = [index for index, line in enumerate(lines) if name.search(line)]
    in_code = (index for index in mentions if not lines[index].lstrip().startswith(("#", "//", "/*", "*", "--", "@")))
    return next(in_code, mentions[0] if mentions else -1)
