"""Where to cut a file.

Every possible cut has a rank: its depth in the syntax tree, then a hash of the text beside it. Cuts are removed
from the worst rank to the best while the pieces fit. Nothing depends on a position in the file, so an edit changes
only the chunks around it, and the rest keep their vectors.
"""

from bisect import bisect_left
from functools import cache
from io import BytesIO
from itertools import pairwise
from zlib import crc32

from tree_sitter import Tree

from freshdex.core.records import Symbol
from freshdex.languages import LANGUAGES

MAX_BYTES = 1600
_LARGE_BYTES = 700  # the cuts around a definition this large rank first, so that it is set apart in one step
SCRAP_BYTES = 160  # a piece this small says nothing alone, so it may overfill a neighbour

# Levels below those of the tree, from better to worse.
_PARAGRAPH, _AFTER_COMMENT, _LINE, _IN_LINE = 100, 200, 201, 300
_LEADING_NODES = ("comment", "attribute", "decorator", "annotation")  # each language may add to these

# Byte offset -> rank, where lower is better. A rank is one number, as there are millions to compare: from its top bits
# down, the level, whether both neighbours are small, and a 32-bit hash.
Cuts = dict[int, int]
_LEVEL, _BETWEEN_SMALL = 1 << 33, 1 << 32


def spans(source: bytes, tree: Tree | None, symbols: list[Symbol], language: str) -> list[tuple[int, int]]:
    """Byte ranges that together hold every line that is not blank."""
    cuts: Cuts = {}
    if len(source) > MAX_BYTES:
        cuts = _syntax_cuts(source, tree, symbols, language) if tree else _symbol_cuts(source, symbols)
        for start, end in pairwise([0, *sorted(cuts), len(source)]):
            if end - start > MAX_BYTES:
                _add_line_cuts(source, start, end, cuts)

    trimmed = (_trim(source, start, end) for start, end in pairwise(_merge(cuts, len(source))))
    return [(start, end) for start, end in trimmed if start < end]


def _syntax_cuts(source: bytes, tree: Tree, symbols: list[Symbol], language: str) -> Cuts:
    """The starts of lines between sibling nodes, inside each node that is too large for one chunk."""
    cuts: Cuts = {}
    symbol_rows = [symbol.start_line - 1 for symbol in symbols]
    large_nodes = [(tree.root_node, 0)]
    while large_nodes:
        node, depth = large_nodes.pop()
        node_start, previous, previous_end = node.start_byte, None, 1
        for child in node.named_children:
            start, end = child.byte_range
            if end - start > MAX_BYTES and depth < _PARAGRAPH - 1:
                large_nodes.append((child, depth + 1))

            line_start = source.rfind(b"\n", previous_end - 1, start) + 1  # 0 if it shares the previous node's line
            # A header stays with the start of its body.
            if previous and line_start and (not depth or line_start - node_start > SCRAP_BYTES):
                row = child.start_point[0]
                attached = (
                    _leads_into_next(previous.type, language)
                    and row - previous.end_point[0] <= 1
                    and source.count(b"\n", previous_end - 1, start) < 2
                )
                # Many definitions begin with the same line, such as an annotation; the name tells them apart.
                next_symbol = bisect_left(symbol_rows, row)
                salt = crc32(symbols[next_symbol].name.encode()) if next_symbol < len(symbols) else 0
                level = _AFTER_COMMENT if attached else depth
                cuts[line_start] = level * _LEVEL + crc32(_line_at(source, line_start), salt)

            if line_start or not previous or "comment" not in child.type:
                previous = child  # a comment at the end of a line does not lead into the next
            previous_end = end or 1
    return cuts


@cache
def _leads_into_next(node_type: str, language: str) -> bool:
    return any(word in node_type for word in _LEADING_NODES + LANGUAGES[language].leading_nodes)


def _symbol_cuts(source: bytes, symbols: list[Symbol]) -> Cuts:
    """Before each heading; and before each definition, with the comments and annotations just above it."""
    cuts: Cuts = {}
    offset, line, enclosing_ends = 0, 1, list[int]()
    for symbol in symbols:
        if symbol.start_line == line and enclosing_ends:
            continue
        for _ in range(symbol.start_line - line):
            offset = source.index(b"\n", offset) + 1
        taken = max([line, *(end for end in enclosing_ends if end < symbol.start_line)])
        line = symbol.start_line

        cut = offset if symbol.kind == "section" else _paragraph_start(source, offset, line - taken - 1)
        enclosing_ends = [end for end in enclosing_ends if end >= line] + [symbol.end_line]
        if cut:
            cuts[cut] = len(enclosing_ends) * _LEVEL + crc32(_line_at(source, offset))
    return cuts


def _paragraph_start(source: bytes, offset: int, most_lines: int) -> int:
    for _ in range(most_lines):
        above = source.rfind(b"\n", 0, offset - 1) + 1
        if not source[above:offset].strip():
            break
        offset = above
    return offset


def _add_line_cuts(source: bytes, start: int, end: int, cuts: Cuts) -> None:
    offset, after_blank, last_cut = start, False, start
    paragraph_gap = min((end - start) // 100_000, 128)  # keeps a file of a million tiny lines cheap
    line_gap = max(paragraph_gap, 16)
    for line in BytesIO(source[start:end]):
        size, text = len(line), line.lstrip()
        if text and offset - last_cut > (paragraph_gap if after_blank else line_gap):
            indent = size - len(text)
            level = (_PARAGRAPH if after_blank else _LINE) + (indent if indent < 90 else 90)
            cuts[offset], last_cut = level * _LEVEL + crc32(line), offset

        piece_start, offset, after_blank = offset, offset + size, not text
        while offset - piece_start > MAX_BYTES:
            piece_start = _word_boundary(source, piece_start + MAX_BYTES // 2, piece_start + MAX_BYTES)
            cuts[piece_start] = _IN_LINE * _LEVEL


def _word_boundary(source: bytes, low: int, high: int) -> int:
    if (offset := max(source.rfind(separator, low, high) for separator in b" ,;}")) >= 0:
        return offset + 1
    while source[high] & 0xC0 == 0x80:  # inside a character
        high -= 1
    return high


def _merge(cuts: Cuts, size: int) -> list[int]:
    """The cuts that remain, with both ends of the file."""
    offsets = [0, *sorted(cuts), size]
    inner_ranks = [
        cuts[middle] + (_BETWEEN_SMALL if middle - start < _LARGE_BYTES and end - middle < _LARGE_BYTES else 0)
        for start, middle, end in zip(offsets, offsets[1:], offsets[2:], strict=False)
    ]
    ranks = [-1, *inner_ranks, -1]

    # A linked list of the cuts that remain, as indexes in offsets.
    left, right = list(range(-1, len(offsets) - 1)), list(range(1, len(offsets) + 1))
    kept = [0, size]
    for cut in sorted(range(1, len(offsets) - 1), key=ranks.__getitem__, reverse=True):
        before, after = left[cut], right[cut]
        start, middle, end = offsets[before], offsets[cut], offsets[after]
        if middle - start < SCRAP_BYTES or end - middle < SCRAP_BYTES:
            fits = end - start <= MAX_BYTES + SCRAP_BYTES
        else:  # where a worse cut had to stay, so does this one: a change then has no way to ripple outwards
            fits = end - start <= MAX_BYTES and ranks[before] <= ranks[cut] and ranks[after] <= ranks[cut]
        if fits:
            right[before], left[after] = after, before
        else:
            kept.append(middle)
    return sorted(kept)


def _line_at(source: bytes, offset: int) -> bytes:
    return source[offset : offset + 80].partition(b"\n")[0]


def _trim(source: bytes, start: int, end: int) -> tuple[int, int]:
    """The range without blank lines at either end, or the last line's end."""
    text = source[start:end]
    if not text.strip():
        return start, start
    first = text.rfind(b"\n", 0, len(text) - len(text.lstrip())) + 1
    last = text.find(b"\n", len(text.rstrip()))
    return start + first, start + last if last >= 0 else end
