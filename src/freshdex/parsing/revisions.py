"""Two versions of a file as definitions that can be compared. Layout, comments and the style of quotes do not count."""

import re
from collections.abc import Iterator
from hashlib import blake2b

from tree_sitter import Node

from freshdex.core.records import Definition, FileRecord, Revision, Symbol
from freshdex.languages import has_grammar, imports, kind_of, marks
from freshdex.languages.base import Span
from freshdex.languages.reading import expressions
from freshdex.parsing import parse

_WORDS = rb"[\w$\x80-\xff]+"
_TOKEN = re.compile(_WORDS + rb"|[^\s,\\]")
_IN_TREE = re.compile(_WORDS + rb"|[^\s,\\()]")  # the tree says what is grouped
_IN_SCRIPT = re.compile(_WORDS + rb"|[^\s,\\();]")  # JavaScript's semicolons are a matter of style
# Inside a string, spaces and punctuation count. They become bytes that are part of a word.
_PROTECTED = bytes.maketrans(b" \t\n,\\();'", b'\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff"')
_MODIFIERS = re.compile(rb"[\w \t]*")
_LAYOUT_NODES = ("block", "body_statement", "parenthesized_expression", "formal_parameters")
_OPEN, _CLOSE = b"\x01", b"\x02"


def read_pair(path: str, old: bytes | None, new: bytes | None, language: str) -> list[Revision | None]:
    """None for a version that does not exist, or is binary."""
    readings = [parse.read(path, data, language) if data is not None else None for data in (old, new)]
    files = [_File(path, reading) if reading else None for reading in readings]
    texts = [
        {(symbol.qualified, digest) for symbol, digest in file.digests.items()} if file else set() for file in files
    ]
    return [file.revision(texts[0] & texts[1]) if file else None for file in files]


class _File:
    def __init__(self, path: str, reading: parse.Reading) -> None:
        self._path, self._reading = path, reading
        source, found = reading.source, reading.syntax

        code = bytearray(source)
        for start, end in marks.strings(found.marks):
            code[start:end] = source[start:end].translate(_PROTECTED)
        for start, end in marks.comments(found.marks):
            code[start:end] = b" " * (end - start)
        self._code = bytes(code)

        masked, whole = marks.masked(source, found.marks), (0, 0, len(source))
        symbols = reading.symbols(path) if has_grammar(reading.language) else []
        self._extents = {symbol: found.extents.get(symbol, whole) for symbol in symbols}
        self._spans = {symbol: (_start(masked, start), end) for symbol, (start, _, end) in self._extents.items()}
        self._inner = _directly_inside(self._spans)
        self.digests = {symbol: blake2b(self._own(symbol, source), digest_size=12).digest() for symbol in symbols}

    def revision(self, unchanged: set[tuple[str, bytes]]) -> Revision:
        path, reading, definitions = self._path, self._reading, []
        for symbol, digest in self.digests.items():
            start, head_end, _ = self._extents[symbol]
            lines_above = reading.source.count(b"\n", self._spans[symbol][0], start)
            first_line = max(symbol.start_line - lines_above, 1)
            definition = Definition(path, symbol, first_line, digest)
            if (symbol.qualified, digest) not in unchanged:
                definition = definition._replace(head=self._head(symbol, start, head_end), tokens=self._tokens(symbol))
            definitions.append(definition)

        language, digest = reading.language, blake2b(reading.source).digest()
        record = FileRecord(path, "", digest, language=language, kind=kind_of(path, language))
        return Revision(record._replace(parse_status=reading.status), reading.source, reading.facts(path), definitions)

    def _own(self, symbol: Symbol, text: bytes) -> bytes:
        """Its part of the text, without the definitions inside it."""
        start, end = self._spans[symbol]
        edges = [start, *(edge for span in self._inner[symbol] for edge in span), end]
        return b"".join(text[first:last] for first, last in zip(edges[::2], edges[1::2], strict=True))

    def _head(self, symbol: Symbol, start: int, end: int) -> bytes:
        name = self._code.find(symbol.name.encode(errors="replace"), start, end)
        after_annotations = max(self._code.rfind(b"\n", start, max(name, start)), start)
        return b" ".join(_TOKEN.findall(self._code, after_annotations, end))

    def _tokens(self, symbol: Symbol) -> bytes:
        (start, end), inner, tree = self._spans[symbol], self._inner[symbol], self._reading.syntax.tree
        if tree is None:
            return b" ".join(_TOKEN.findall(self._own(symbol, self._code)))

        code = bytearray(self._code[start:end])
        for first, last in inner:
            code[first - start : last - start] = b" " * (last - first)
        pattern = _IN_SCRIPT if imports.family_of(self._reading.language) == "javascript" else _IN_TREE
        top = tree.root_node.descendant_for_byte_range(start, end) or tree.root_node

        tokens, position = list[bytes](), 0
        for offset, bracket in _groups(top, (start, end), code):
            tokens += [*pattern.findall(code, position, offset - start), bracket]
            position = offset - start
        return b" ".join(tokens + pattern.findall(code, position))


def _start(masked: bytes, start: int) -> int:
    """With its modifiers and decorators."""
    line_start = masked.rfind(b"\n", 0, start) + 1
    if not _MODIFIERS.fullmatch(masked, line_start, start):
        return start
    first_word = start - len(masked[line_start:start].lstrip())
    return expressions.decorated_start(masked, first_word)


def _directly_inside(spans: dict[Symbol, Span]) -> dict[Symbol, list[Span]]:
    inner: dict[Symbol, list[Span]] = {symbol: [] for symbol in spans}
    around: list[Symbol] = []
    for symbol, (start, end) in sorted(spans.items(), key=lambda item: (item[1][0], -item[1][1])):
        while around and (spans[around[-1]][1] < end or spans[around[-1]][0] == start):
            around.pop()
        siblings = inner[around[-1]] if around else []
        if siblings and siblings[-1][1] > start:  # one declaration with several names
            siblings[-1] = siblings[-1][0], max(siblings[-1][1], end)
        else:
            siblings.append((start, end))
        around.append(symbol)
    return inner


def _groups(top: Node, span: Span, code: bytearray) -> Iterator[tuple[int, bytes]]:
    """Where each group of tokens in the span opens and closes. `code` is the span's, and blank where nothing counts."""
    start, end = span
    pending: list[Node | int] = [top]  # a number is the end of a group
    while pending:
        node = pending.pop()
        if isinstance(node, int):
            yield node, _CLOSE
            continue

        first, last = node.byte_range
        if last <= start or first >= end or code[max(first - start, 0) : last - start].isspace():
            continue
        children = node.children
        parts = [child for child in children if child.type != ";" and not child.is_extra]
        is_inside = start < first and last <= end
        if is_inside and len(parts) > 1 and node.type not in _LAYOUT_NODES:
            yield first, _OPEN
            pending.append(last)
        pending += [child for child in reversed(children) if child.child_count]
