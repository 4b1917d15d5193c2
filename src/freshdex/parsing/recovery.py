"""Confines a syntax error to the statement or definition that holds it.

A parser that meets a missing bracket, or syntax that is newer than its grammar, may misread the rest of the file. But
indentation still shows where each block ends. So the blocks are parsed one by one, each inside the lines that enclose
it. Those that fail are taken out of the file, and keep a tree of their own.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from tree_sitter import Node, Parser, Range, Tree

from freshdex.languages import c
from freshdex.languages.base import Span, regex
from freshdex.parsing.text_nodes import Lines

_MAX_PARSES = 8  # of the whole file's bytes, in all
_MAX_DEPTH = 12
_LONG_LINE = 1000
_MAX_JOINED = 3  # blocks that may be one definition, such as a decorator and its function

_CLOSERS = (")", "]", "}", "end")
_CONDITIONAL = regex(rb"#[ \t]*+(?:if|el|endif)(?:.*\\\n)*+.*+")
# Labels, directives and the ends of here-documents stand at the margin, whatever block they are in.
_LABEL = regex(rb"(?:public|private|protected|signals|Q_SIGNALS)(?: \w++)?:|#|[A-Z_]++;?\n")
_CONTINUATION = regex(
    rb"[)\]}>{.:|]|(?:@?end|else|elif|elsif|elseif|except|finally|catch|rescue|ensure|when|where|until|fi|done|esac)\b"
)
_NAMESPACE = regex(rb'(?:inline )?namespace\b|extern "C')
_OBJC_CLASS = regex(rb"@(?:implementation|interface|protocol)\b(?!.*;)")  # its members count as indented
_HEAD_LINE = regex(rb"([ \t]*+).*+(?<![{(,])\n\1[ \t]")
_OPENING_TAG = regex(rb"(?m)^<\?php.*\n")


class Piece(NamedTuple):
    span: Span
    tree: Tree  # of the span, inside the lines that enclose it


class Recovered(NamedTuple):
    tree: Tree  # of all but the pieces
    pieces: list[Piece]


class _Line(NamedTuple):
    start: int
    indent: int
    first: int  # the offset of its first character


def errors(tree: Tree) -> list[Span]:
    """Where the tree is wrong."""
    return [span for _, span in _error_nodes(tree)]


def damage(tree: Tree, text: bytes) -> list[Span]:
    """The errors that may have cost more than one line."""
    return [span for node, span in _error_nodes(tree) if _may_spread(node, text)]


def _error_nodes(tree: Tree) -> Iterator[tuple[Node, Span]]:
    """A missing closer has the span of the node that it would have closed."""
    pending = [tree.root_node] if tree.root_node.has_error else []
    while pending:
        node = pending.pop()
        if node.is_error:
            yield node, node.byte_range
            continue
        for child in node.children:
            if child.is_missing:
                yield child, node.byte_range if child.type in _CLOSERS else child.byte_range
            elif child.has_error:
                pending.append(child)


def _may_spread(error: Node, text: bytes) -> bool:
    if not error.is_error:
        return error.type in _CLOSERS
    spans_lines, is_stray_mark = error.end_point[0] > error.start_point[0], error.end_byte - error.start_byte == 1
    return spans_lines or is_stray_mark or _is_in_head(text, error.start_byte)


def _is_in_head(text: bytes, offset: int) -> bool:
    """Whether its line opens a block without a bracket, so that the block's `end` may have closed another."""
    line_start = text.rfind(b"\n", max(offset - _LONG_LINE, 0), offset) + 1
    return bool(_HEAD_LINE.match(text, line_start, offset + _LONG_LINE))


def not_confined(text: bytes, spans: list[Span], bodies: list[Span]) -> list[Span]:
    """Less the spans inside a function's body that ends where its indentation says. `bodies` are in order and apart."""

    @cache
    def is_sound(body: Span) -> bool:
        line = text[text.rfind(b"\n", 0, body[1] - 1) + 1 : body[1]]
        if line.strip() != b"}":
            return False
        dedented = re.compile(rb"\n[ \t]{0,%d}+(?!\w++:)[\w@}]" % (len(line) - 1))
        return not dedented.search(text, body[0], body[1] - 1)

    def is_confined(span: Span) -> bool:
        index = bisect_right(bodies, span[0], key=itemgetter(0)) - 1
        return index >= 0 and span[1] <= bodies[index][1] and is_sound(bodies[index])

    return [span for span in spans if not is_confined(span)]


def recover(parser: Parser, source: bytes, text: bytes, spans: list[Span], literals: list[Span]) -> Recovered | None:
    """Looks in `spans` for blocks to blame, and gives None if there is none.

    `text` is the preprocessed source. `literals` are its comments and strings, in order and apart.
    """
    if _lacks_bracket(text, literals):
        spans = [(0, len(text))]  # the parser may notice it only far below
    if not spans:
        return None

    lines, conditionals = _code_lines(source, text, literals)
    text = c.blank(bytearray(text), conditionals)
    search = _Search(parser, text)

    opening = _OPENING_TAG.search(text)
    lines = [line for line in lines if not opening or line.start >= opening.end()]
    blocks = _top_blocks(text, lines)
    damaged = [block for block in blocks if any(start <= block.end and block.start < end for start, end in spans)]
    pieces = list(search.pieces(damaged, [opening.span()] if opening else [], []))
    if not pieces and not conditionals:
        return None
    return Recovered(search.parse_without([piece.span for piece in pieces]), pieces)


def _lacks_bracket(text: bytes, literals: list[Span]) -> bool:
    bounds = [0, *(offset for span in literals for offset in span), len(text)]
    code = b"".join([text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)])
    return code.count(b"{") != code.count(b"}") or code.count(b"(") != code.count(b")")


class _Block(NamedTuple):
    """A line with those that are indented under it, and those that continue it."""

    lines: Sequence[_Line]
    end: int

    @property
    def start(self) -> int:
        return self.lines[0].start


def _code_lines(source: bytes, text: bytes, literals: list[Span]) -> tuple[list[_Line], list[Span]]:
    """The lines whose indentation means something; and the spans of #if and its kin, which cross blocks."""
    lines, conditionals = [], []
    starts = [start for start, _ in literals]
    has_classes, in_class = b"\n@end" in text, False
    for found in re.finditer(rb"(?m)^[ \t]*+(?=\S)", text):
        first = found.end()
        literal = bisect_right(starts, first) - 1
        is_inside = literal >= 0 and first < literals[literal][1]
        if (is_inside and (first > starts[literal] or text[first] not in b"\"'`")) or text.endswith(b"\\\n", 0, first):
            continue
        if conditional := _CONDITIONAL.match(text, first):
            conditionals.append(conditional.span())
        elif not _LABEL.match(text, first):
            in_class = in_class and not text.startswith(b"@end", first)
            margin = source[found.start() : first].expandtabs()  # in the text, a blanked macro looks like more of it
            indent = len(margin) - len(margin.lstrip())
            lines.append(_Line(found.start(), indent + 1 if in_class else indent, first))
            in_class = in_class or (has_classes and bool(_OBJC_CLASS.match(text, first)))
    return lines, conditionals


def _blocks(text: bytes, lines: Sequence[_Line], end: int) -> list[_Block]:
    indent = min((line.indent for line in lines), default=0)
    firsts = [
        index for index, line in enumerate(lines) if line.indent == indent and not _CONTINUATION.match(text, line.first)
    ]
    return [
        _Block(lines[first:following], lines[following].start if following < len(lines) else end)
        for first, following in pairwise([*firsts, len(lines)])
    ]


def _top_blocks(text: bytes, lines: list[_Line]) -> Iterator[_Block]:
    """A namespace's contents are often not indented. Its first and last lines are then in no block."""
    for block in _blocks(text, lines, len(text)):
        is_flat = all(line.indent == block.lines[0].indent for line in block.lines)
        if is_flat and _NAMESPACE.match(text, block.lines[0].first):
            continue
        while len(block.lines) > 1 and _ends_with_stray_closer(text, block):
            block = _Block(block.lines[:-1], block.lines[-1].start)
        yield block


def _ends_with_stray_closer(text: bytes, block: _Block) -> bool:
    first, before, last = block.lines[0], block.lines[-2], block.lines[-1]
    is_closed = text.count(b"{", first.start, last.start) <= text.count(b"}", first.start, last.start)
    return text[last.first] == ord("}") and first.indent == before.indent == last.indent and is_closed


def _body(text: bytes, block: _Block) -> list[_Block]:
    """The blocks in its longest run of indented lines. Other runs are parameters, bases or branches."""
    outer = [index for index, line in enumerate(block.lines) if line.indent == block.lines[0].indent]
    above, below = max(pairwise([*outer, len(block.lines)]), key=lambda pair: pair[1] - pair[0])
    end = block.lines[below].start if below < len(block.lines) else block.end
    return _blocks(text, block.lines[above + 1 : below], end)


class _Search:
    def __init__(self, parser: Parser, text: bytes) -> None:
        self._parser, self._text, self._lines = parser, text, Lines(text)
        self._bytes_left = _MAX_PARSES * len(text) + 50_000

    def pieces(self, blocks: list[_Block], before: list[Span], after: list[Span]) -> Iterator[Piece]:
        """The smallest blocks that do not parse between the spans that enclose them."""
        index = 0
        while index < len(blocks) and self._bytes_left > 0:
            block = blocks[index]
            tree = self._parse([*before, (block.start, block.end), *after])
            if not tree.root_node.has_error:
                index += 1
            elif joined := self._parses_with_next(blocks[index : index + _MAX_JOINED], before, after):
                index += joined
            else:
                index += 1
                yield from self._pieces_inside(block, before, after) or [Piece((block.start, block.end), tree)]

    def parse_without(self, spans: list[Span]) -> Tree:
        del self._parser.included_ranges
        return self._parser.parse(c.blank(bytearray(self._text), spans))

    def _parses_with_next(self, blocks: list[_Block], before: list[Span], after: list[Span]) -> int:
        """How many of the blocks are one, or 0. Only a head of a few lines can lead into the next."""
        for count in range(2, len(blocks) + 1):
            previous, last = blocks[count - 2], blocks[count - 1]
            if len(previous.lines) > _MAX_JOINED or previous.end != last.start:
                break
            if not self._parse([*before, (blocks[0].start, last.end), *after]).root_node.has_error:
                return count
        return 0

    def _pieces_inside(self, block: _Block, before: list[Span], after: list[Span]) -> list[Piece]:
        if len(before) > _MAX_DEPTH or not (body := _body(self._text, block)):
            return []
        before, after = [*before, (block.start, body[0].start)], [(body[-1].end, block.end), *after]
        return [] if self._parse(before + after).root_node.has_error else list(self.pieces(body, before, after))

    def _parse(self, spans: list[Span]) -> Tree:
        point = self._lines.point
        self._parser.included_ranges = [
            Range(point(start), point(end), start, end) for start, end in spans if start < end
        ]
        self._bytes_left -= sum(end - start for start, end in spans)
        return self._parser.parse(self._text)
