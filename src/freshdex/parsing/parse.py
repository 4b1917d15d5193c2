"""One file's bytes to everything that is stored about it."""

import json
from bisect import bisect_left

from freshdex import languages
from freshdex.core.records import TYPE_KINDS, Chunk, Import, Parsed, Symbol
from freshdex.core.terms import exact, terms
from freshdex.languages import marks
from freshdex.parsing import cards, chunks, headings, syntax
from freshdex.workspace import decoding

_MINIFIED_LINE = 1000  # a bundle's mean line is longer than this. It is slow to parse, and its names mean nothing.


def parse(path: str, data: bytes, *, plain: bool = False) -> tuple[str, Parsed] | None:
    """The file's language and contents, or None if it is binary. `plain` cuts it by lines, with no grammar."""
    encoding = decoding.encoding_of(data)
    if (text := decoding.decode(data, encoding)) is None:
        return None
    source = text.encode(errors="replace")
    language = languages.language_of(path, source)
    symbols: list[Symbol] = []
    imports: list[Import] = []
    tree, marked = None, b""
    plain = plain or (language == "javascript" and len(source) > _MINIFIED_LINE * (source.count(b"\n") + 10))
    if not plain and (found := syntax.read(source, language)):
        tree, symbols, imports, marked = found
    elif not plain and language in ("markdown", "rst"):
        symbols = headings.sections(source, language)
    made = _chunks(source, chunks.spans(source, tree, symbols), symbols, marks.comments(marked))
    guess = "" if encoding.startswith("utf") or text.isascii() else encoding
    return language, Parsed(source, made, json.dumps(symbols), json.dumps(imports), marked, guess)


def _chunks(
    source: bytes, spans: list[tuple[int, int]], symbols: list[Symbol], comments: list[tuple[int, int]]
) -> list[Chunk]:
    made = []
    comment_starts = [start for start, _ in comments]
    line, offset, taken = 1, 0, 0
    enclosing: list[Symbol] = []
    for start, end in spans:
        text = source[start:end]
        first = line + source.count(b"\n", offset, start)
        line, offset = first + text.count(b"\n"), end
        while enclosing and enclosing[-1].end_line < first:
            enclosing.pop()
        defined = []
        while taken < len(symbols) and symbols[taken].start_line <= line:
            defined.append(symbols[taken])
            taken += 1
        symbol = _label(defined, enclosing[-1] if enclosing else None, first, line)
        enclosing += [each for each in defined if each.end_line > line]

        at = bisect_left(comment_starts, start)
        prose = b" ".join([source[a : min(b, a + 240, end)] for a, b in comments[at : at + 8] if a < end])
        card = cards.card(symbol, [each.name for each in defined], prose, text)
        types = " ".join([exact(each.name) for each in defined if each.kind in TYPE_KINDS])
        names = " ".join([exact(each.name) for each in defined if each.kind not in TYPE_KINDS])
        keys = cards.key(card.encode()), cards.key(cards.whole(symbol, text))
        made.append(
            Chunk(first, line, start, end, symbol, types, names, terms(symbol.encode() + b" " + text), card, *keys)
        )
    return made


def _label(defined: list[Symbol], around: Symbol | None, first: int, last: int) -> str:
    """The definition that fills most of the chunk; the function around it wins over its own helpers."""
    if defined and not (around and around.kind in ("function", "method") and around.end_line >= last):
        best = max(defined, key=lambda each: min(each.end_line, last) - max(each.start_line, first))
        return best.qualified[-200:]
    return around.qualified[-200:] if around else ""
