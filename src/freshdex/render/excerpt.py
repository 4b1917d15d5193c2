"""Which lines of a search hit matter to a query."""

import re

from freshdex.core.lines import indent, is_preamble
from freshdex.core.results import Hit

_MAX_WORDS = 40  # bounds the work for a pasted page
_FILLER = frozenset(
    {"and", "are", "does", "for", "from", "how", "that", "the", "this", "what", "when", "where", "with"}
)
_CONTINUES = re.compile(r"\s*(?:[(){}\]]|#\w|\w+:$|(?:end|where|rescue|ensure)\b)")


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
    """The positions of up to `limit` lines: the definition, its lines with the query's words, then their neighbours."""
    lower = [line.lower() for line in lines]
    scores = [0.0] * len(lines)
    for stem in stems:
        matching = [index for index, line in enumerate(lower) if stem in line]
        for index in matching:
            scores[index] += 1 + 1 / len(matching)  # a word on every line says little about any

    own = range(len(lines))
    if (definition := _definition(hit, lines)) is not None:
        scores[definition] += 3 * _MAX_WORDS
        own = _extent(lines, definition)

    # Among equals, a line after a match comes first, and then a line before one.
    padded = [0.0, *scores, 0.0]
    ranked = sorted(
        (index for index, line in enumerate(lines) if line.strip()),
        key=lambda index: (index not in own, -scores[index], padded[index] == 0, padded[index + 2] == 0, index),
    )
    return sorted(ranked[:limit])


def _definition(hit: Hit, lines: list[str]) -> int | None:
    """The line that defines the hit's name. A call of it is indented further."""
    if not hit.symbol:
        return None
    name = re.compile(rf"(?<!\w){re.escape(hit.symbol.rpartition('.')[2])}(?!\w)")
    mentions = [index for index, line in enumerate(lines) if name.search(line)]
    return min(mentions, key=lambda index: (is_preamble(lines[index]), indent(lines[index])), default=None)


def _extent(lines: list[str], definition: int) -> range:
    """Its lines by indentation, with the comments above it. All lines, if it seems to have no body here."""
    start, depth = definition, indent(lines[definition])
    while start and is_preamble(lines[start - 1]):
        start -= 1
    # A closing bracket, or the end of a long signature, stands at the definition's own depth.
    ends = (
        index
        for index, line in enumerate(lines)
        if index > definition and line.strip() and indent(line) <= depth and not _CONTINUES.match(line)
    )
    end = next(ends, len(lines))
    has_body = any(indent(line) > depth for line in lines[definition:end] if line.strip())
    return range(start, end) if has_body else range(len(lines))
