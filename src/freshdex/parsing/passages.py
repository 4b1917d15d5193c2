"""Describes each span of a file as a chunk: its lines, its name, its keywords and what a model reads of it."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import itemgetter

from freshdex.core.records import FUNCTION_KINDS, TYPE_KINDS, Chunk, Symbol
from freshdex.core.terms import name_term, terms
from freshdex.parsing import cards

_MOST_FUNCTIONS = 40  # only a chunk of one-line functions has more


def describe(
    source: bytes, spans: list[tuple[int, int]], symbols: list[Symbol], is_program: bool, ignores_case: bool
) -> list[Chunk]:
    """A chunk for each span. Spans and symbols are in the file's order."""
    file_chunks = []
    card_words = cards.PROGRAM_WORDS if is_program else cards.OTHER_WORDS
    last_line, previous_end, next_symbol = 1, 0, 0
    enclosing: list[Symbol] = []

    for start, end in spans:
        text = source[start:end]
        first_line = last_line + source.count(b"\n", previous_end, start)
        last_line, previous_end = first_line + text.count(b"\n"), end

        while enclosing and enclosing[-1].end_line < first_line:
            enclosing.pop()
        defined = []
        while next_symbol < len(symbols) and symbols[next_symbol].start_line <= last_line:
            defined.append(symbols[next_symbol])
            next_symbol += 1
        label = _label(defined, enclosing[-1] if enclosing else None, first_line, last_line)
        functions = [symbol for symbol in enclosing[-3:] + defined if symbol.kind in FUNCTION_KINDS]
        function_lines = " ".join([f"{symbol.start_line} {symbol.end_line}" for symbol in functions[:_MOST_FUNCTIONS]])
        enclosing += [symbol for symbol in defined if symbol.end_line > last_line]

        card = cards.card([label, *(symbol.name for symbol in defined[:6])], text, card_words)
        types = " ".join([name_term(symbol.name) for symbol in defined if symbol.kind in TYPE_KINDS])
        names = " ".join([name_term(symbol.name) for symbol in defined if symbol.kind not in TYPE_KINDS])
        if ignores_case:  # a name in any letter case is looked up in lower case too
            types, names = (" ".join(dict.fromkeys(f"{one} {one.lower()}".split())) for one in (types, names))
        keywords = terms(label.encode() + b" " + text)
        keys = cards.key(card.encode()), cards.key(cards.full_text(label, text))
        file_chunks.append(
            Chunk(first_line, last_line, start, end, label, types, names, keywords, function_lines, card, *keys)
        )

    return file_chunks


def with_callbacks(file_chunks: list[Chunk], callbacks: Sequence[tuple[int, int]]) -> list[Chunk]:
    """An event's or a route's handler has no name, but it is behaviour all the same. Both lists are in order."""
    completed = []
    for chunk in file_chunks:
        first = bisect_left(callbacks, chunk.start_line, key=itemgetter(1))
        overlapping = [one for one in callbacks[first : first + _MOST_FUNCTIONS] if one[0] <= chunk.end_line]
        if overlapping and not chunk.functions:
            chunk = chunk._replace(functions=" ".join([f"{start} {end}" for start, end in overlapping]))
        completed.append(chunk)
    return completed


def _label(defined: list[Symbol], enclosing: Symbol | None, first_line: int, last_line: int) -> str:
    """The definition that fills most of the chunk. A function that encloses it wins over its own helpers."""
    inside_function = enclosing and enclosing.kind in FUNCTION_KINDS and enclosing.end_line >= last_line
    if defined and not inside_function:
        largest = max(defined, key=lambda symbol: min(symbol.end_line, last_line) - max(symbol.start_line, first_line))
        return largest.qualified[-200:]
    return enclosing.qualified[-200:] if enclosing else ""
