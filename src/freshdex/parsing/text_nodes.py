"""What a language's reader found, in the shape of a query's captures, so that one code makes symbols of both."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import cast

from tree_sitter import Node

from freshdex.languages.base import Found, Span


class Lines:
    def __init__(self, source: bytes) -> None:
        self._source = source

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._source.split(b"\n")), initial=0))

    def point(self, offset: int) -> tuple[int, int]:
        """Its row and its column, counted from 0."""
        row = bisect_right(self._starts, offset) - 1
        return row, offset - self._starts[row]


@dataclass(frozen=True, eq=False)
class TextNode:
    """As much of a tree's node as symbols and imports are made from."""

    byte_range: Span
    lines: Lines
    owner: str = ""

    @property
    def start_byte(self) -> int:
        return self.byte_range[0]

    @property
    def end_byte(self) -> int:
        return self.byte_range[1]

    @property
    def start_point(self) -> tuple[int, int]:
        return self.lines.point(self.start_byte)

    @property
    def end_point(self) -> tuple[int, int]:
        return self.lines.point(self.end_byte)

    def child_by_field_name(self, name: str) -> None:
        return None


def captures(found: Found, lines: Lines) -> dict[str, list[Node]]:
    spans = {"path" if found.role == "import" else "name": found.name}
    spans |= {"body": (found.body, found.span[1])} if found.body else {}
    nodes = {name: TextNode(span, lines) for name, span in spans.items()}
    nodes[found.role] = TextNode(found.span, lines, found.owner)
    return {name: [cast("Node", node)] for name, node in nodes.items()}
