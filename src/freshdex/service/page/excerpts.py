"""The lines of a hit that the page shows, and what to highlight in them.

That is worked out here because a browser knows neither our terms nor RE2, and its own patterns may never finish.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

from freshdex.api.operations import Grep, References, Search, Symbols
from freshdex.api.query import Query
from freshdex.core.results import Hit
from freshdex.core.terms import terms
from freshdex.languages.names import split_name
from freshdex.queries.pattern import pattern_of

LINES = 9
WIDTH = 240
FAR = 80  # a match further along its line would be out of sight, so the line is shown from just before it
LEAD = 24  # characters shown before such a match
REACH = 2000  # how much of a very long line is looked at, on each side of the match
MAX_MARKS = 40

Marker = Callable[[str], Iterable[tuple[int, int]]]

_PIECES = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+")
_WORDS = re.compile(r"\w+")
_FILLER = "a an and are at be by do does for from how in is it of on or that the this to what when where which with"


def marker(query: Query) -> Marker:
    """Finds the spans in a line that answer the query."""
    return _MARKERS[type(query.request)](query)


def excerpt(hit: Hit, mark: Marker) -> dict[str, Any]:
    """Each line is a list of pieces, of which every second one is highlighted. `above` is the text left out."""
    lines = hit.text.removesuffix("\n").split("\n")
    split_lines = [_pieces(line, mark, (hit.column or 1) - 1) for line in lines]

    def distinct_matches(start: int) -> int:
        return len({piece.lower() for pieces in split_lines[start : start + LINES] for piece in pieces[1::2]})

    first = max(range(max(len(split_lines) - LINES, 0) + 1), key=distinct_matches)
    if first:  # the earliest best window ends on a match; what follows a match is worth more than what leads to it
        marked = next(index for index in range(first, len(split_lines)) if len(split_lines[index]) > 1)
        first = max(first, min(marked - 1, len(split_lines) - LINES))

    above = [line[:WIDTH] for line in lines[:first]]
    return {"first_line": hit.start_line + first, "lines": split_lines[first : first + LINES], "above": above}


def _pieces(line: str, mark: Marker, column: int) -> list[str]:
    base = max(column - REACH, 0)
    marked = (span for span in mark(line[base : column + REACH]) if span[0] < span[1])
    spans = [(base + left, base + right) for left, right in islice(marked, MAX_MARKS)]

    first = spans[0][0] if spans else column
    start = first - LEAD if len(line[base:first].lstrip()) > FAR or first > WIDTH - FAR else 0
    end = min(start + WIDTH, len(line))

    edges = [min(edge, end) for span in spans if span[0] < end for edge in span]
    pieces = [line[left:right] for left, right in pairwise([start, *edges, end])]
    pieces[0] = f"…{pieces[0]}" if start else pieces[0]
    pieces[-1] += "…" if end < len(line) else ""
    return pieces


def _term_spans(line: str, wanted: set[str]) -> Iterator[tuple[int, int]]:
    for word in _WORDS.finditer(line):
        if wanted.intersection(terms(word[0]).split()):
            pieces = _PIECES.finditer(line, *word.span()) if word[0].isascii() else ()
            yield from [piece.span() for piece in pieces if wanted.intersection(terms(piece[0]).split())] or [
                word.span()
            ]


def _term_marker(query: Query) -> Marker:
    query_terms = set(terms(query.text).split())
    wanted = query_terms - set(terms(_FILLER).split()) or query_terms
    return lambda line: _term_spans(line, wanted)


def _name_marker(query: Query) -> Marker:
    name = re.compile(rf"(?<!\w){re.escape(split_name(query.text)[-1])}(?!\w)")
    return lambda line: (match.span() for match in name.finditer(line))


_MARKERS: dict[type, Callable[[Query], Marker]] = {
    Search: _term_marker,
    Grep: lambda query: pattern_of(query).spans,
    Symbols: _name_marker,
    References: _name_marker,
}
