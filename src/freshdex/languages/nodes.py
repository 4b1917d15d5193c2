"""The nodes of a syntax tree that declare names or bound their scope. The call graph is worked out from these.

Only their ranges are stored, which costs a build little. What one says, such as a variable's type or a function's
parameters, is read from the text when a query needs it: see `languages.reading`.
"""

from array import array
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

# Roles that a query captures only for the call graph. A loop's body is looked up, to tell where its header ends.
BINDING_ROLES = ("local", "assignment", "loop", "case", "context", "field", "export")
UNNAMED_ROLES = ("block", "object", "variant")
# Of two nodes with one range, the earlier role is the outer. Stored by position, so add new ones at the end.
ROLES = (
    *("class", "interface", "struct", "enum", "type", "module", "namespace", "extension", "macro"),
    *("function", "method", "prototype", "constant", "variable"),
    *UNNAMED_ROLES,
    *BINDING_ROLES,
    "import",
    "component",
)
ROLE_NUMBERS = {role: number for number, role in enumerate(ROLES)}

# Start, negated end (so that an outer node sorts first), role, the name's start and end, and the body's start.
Row = tuple[int, int, int, int, int, int]


class Nodes(NamedTuple):
    """A column for each part of a row, in the order of the file. An offset is 0 where there is no name or body."""

    starts: Sequence[int]
    negated_ends: Sequence[int]
    roles: Sequence[int]
    name_starts: Sequence[int]
    name_ends: Sequence[int]
    body_starts: Sequence[int]


def pack(rows: list[Row]) -> bytes:
    return array("i", list(chain.from_iterable(sorted(rows)))).tobytes()


def unpack(packed: bytes) -> Nodes:
    numbers, width = memoryview(packed).cast("i"), len(Nodes._fields)
    return Nodes(*(numbers[column::width] for column in range(width)))
