"""The lines of a hit that the page shows, and what to highlight in them.

That is worked out here because a browser knows neither our terms nor RE2, and its own patterns may never finish.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, islice, pairwise, zip_longest
from typing import Any

from freshdex.api.operations import Grep, References, Search, Symbols
from freshdex.api.query import Query
from freshdex.core.results import Hit
from freshdex.core.terms import terms
from freshdex.languages.names import split_name
from freshdex.queries.pattern import pattern_of
from freshdex.queries.workers import Workers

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


def marker(query: Query) -> Marker | None:
    """Finds the spans in a line that answer the query. None for uses, each of which says where it is."""
    return None if isinstance(query.request, References) else _MARKERS[type(query.request)](query)


def of_hits(hits: Sequence[Hit], matched: Sequence[int], mark: Marker | None, workers: Workers) -> list[dict[str, Any]]:
    """Each line is a list of pieces, every second one highlighted. `matched` has ranked hits' best lines."""
    split = [_split(hit, mark or _word_at(hit.column or 1)) for hit in hits]
    firsts = [
        _first_shown(lines, line - hit.start_line if line else None)
        for hit, lines, line in zip_longest(hits, split, matched)
    ]
    # The lines above are coloured too, as they may open a comment or a string.
    texts = ("\n".join(map("".join, lines[: first + LINES])) for lines, first in zip(split, firsts, strict=True))
    jobs = (
        (hit.path, text.encode(errors="replace"), hit.language, True) for hit, text in zip(hits, texts, strict=True)
    )
    return [
        {
            "first_line": hit.start_line + first,
            "lines": lines[first : first + LINES],
            "colours": (colours or [])[first:],
        }
        for hit, lines, first, colours in zip(hits, split, firsts, workers.map("colours.colour", jobs), strict=True)
    ]


def _split(hit: Hit, mark: Marker) -> list[list[str]]:
    lines = hit.text.removesuffix("\n").split("\n")
    if hit.column and lines[1:]:  # a match that spans lines
        spans = list(mark(hit.text[: LINES * REACH]))
        starts = accumulate((len(line) + 1 for line in lines), initial=0)
        return [
            _pieces(line, partial(_on_line, spans, start), 0)
            for line, start in zip(lines[:LINES], starts, strict=False)
        ]
    return [_pieces(line, mark, (hit.column or 1) - 1) for line in lines]


def _on_line(spans: list[tuple[int, int]], start: int, line: str) -> list[tuple[int, int]]:
    return [(max(left - start, 0), min(right - start, len(line))) for left, right in spans]


def _first_shown(lines: list[list[str]], matched: int | None) -> int:
    """Of the windows that hold the matched line, the one with the most distinct highlights."""
    last = max(len(lines) - LINES, 0)
    if matched is None:
        return 0

    def merit(start: int) -> tuple[int, int]:
        distinct = {piece.lower() for pieces in lines[start : start + LINES] for piece in pieces[1::2]}
        return len(distinct), -abs(matched - LINES // 3 - start)

    return max(range(min(max(matched - LINES + 2, 0), last), min(max(matched, 0), last) + 1), key=merit)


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


def _word_at(column: int) -> Marker:
    """In what `_pieces` gives it of the line."""
    return lambda line: [word.span()] if (word := _WORDS.search(line, min(column - 1, REACH))) else []


_MARKERS: dict[type, Callable[[Query], Marker]] = {
    Search: _term_marker,
    Grep: lambda query: pattern_of(query).spans,
    Symbols: _name_marker,
}
