"""What a file says by itself. Facts depend on no other file, so a save parses one file.

The encoding is a line of JSON with each part's name and length, followed by the parts. A table is a JSON list whose
first row names its fields. So a part that was not stored is empty, and a field that was not stored has its default.

To add a kind of fact, give `Facts.of` a part and `Facts` a property. No store has to change.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from freshdex.core.records import Cell, Import, Symbol

Row = TypeVar("Row", bound=NamedTuple)


@dataclass(frozen=True)
class Facts:
    """Encoded by the parsing process, and stored as it is. A part is decoded when it is first asked for."""

    encoded: bytes

    @classmethod
    def of(
        cls,
        symbols: Sequence[Symbol] = (),
        imports: Sequence[Import] = (),
        marks: bytes = b"",
        nodes: bytes = b"",
        errors: Sequence[tuple[int, int]] = (),
        cells: Sequence[Cell] = (),
    ) -> Self:
        parts = {"imports": _encode_table(imports), "symbols": _encode_table(symbols), "marks": marks, "nodes": nodes}
        parts |= {"errors": json.dumps(errors).encode()} if errors else {}
        parts |= {"cells": _encode_table(cells)} if cells else {}
        header = json.dumps({name: len(part) for name, part in parts.items()})
        return cls(b"".join([header.encode(), b"\n", *parts.values()]))

    @cached_property
    def symbols(self) -> list[Symbol]:
        return _decode_table(Symbol, self._part("symbols"))

    @cached_property
    def imports(self) -> list[Import]:
        return _decode_table(Import, self._part("imports"))

    @property
    def marks(self) -> bytes:
        """Where the comments, strings, imports and calls are. See languages.marks."""
        return self._part("marks")

    @property
    def nodes(self) -> bytes:
        """Where the definitions, scopes and variables are. See languages.nodes."""
        return self._part("nodes")

    @property
    def errors(self) -> list[tuple[int, int]]:
        """The byte spans of the lines that did not parse."""
        return [(start, end) for start, end in json.loads(self._part("errors") or "[]")]

    @cached_property
    def cells(self) -> list[Cell]:
        return _decode_table(Cell, self._part("cells"))

    def _part(self, wanted: str) -> bytes:
        start = self.encoded.index(b"\n") + 1
        for name, length in json.loads(self.encoded[:start].decode()).items():
            if name == wanted:
                return self.encoded[start : start + length]
            start += length
        return b""


def _encode_table(rows: Sequence[NamedTuple]) -> bytes:
    return json.dumps([rows[0]._fields, *rows], separators=(",", ":")).encode() if rows else b""


def _decode_table(row_type: type[Row], table: bytes) -> list[Row]:
    if not table:
        return []

    fields, *rows = json.loads(table.decode())
    if tuple(fields) == row_type._fields:
        return list(map(row_type._make, rows))

    columns = {name: column for column, name in enumerate(fields) if name in row_type._fields}
    return [row_type(**{name: row[column] for name, column in columns.items()}) for row in rows]  # type: ignore[call-overload]
