"""Facts that another release encoded still decode."""

import json
import pickle
from typing import NamedTuple

from freshdex.core import facts
from freshdex.core.facts import Facts
from freshdex.core.records import Import, Symbol

SYMBOL = Symbol("größe", "Outer", "method", 3, 9, "def größe(\udcff)", "Two\nlines.")
IMPORT = Import("os.path", 1)


def encoded(**parts):
    header = json.dumps({name: len(part) for name, part in parts.items()})
    return Facts(header.encode() + b"\n" + b"".join(parts.values()))


def test_facts_survive_the_pipe_from_a_worker():
    received = pickle.loads(pickle.dumps(Facts.of([SYMBOL], [IMPORT], b"\n\0\xff")))
    assert (received.symbols, received.imports, received.marks) == ([SYMBOL], [IMPORT], b"\n\0\xff")


def test_a_missing_part_is_empty_and_an_unknown_one_is_passed_over():
    stored = encoded(calls=b"from a later release", marks=b"kept")
    assert (stored.symbols, stored.imports, stored.marks) == ([], [], b"kept")


def test_fields_are_found_by_name_and_a_new_one_takes_its_default(monkeypatch):
    class LaterImport(NamedTuple):
        line: int
        alias: str = "none"

    stored = Facts.of(imports=[IMPORT])
    monkeypatch.setattr(facts, "Import", LaterImport)
    assert stored.imports == [LaterImport(1, "none")]


def test_only_the_part_that_is_asked_for_is_decoded():
    stored = encoded(symbols=b"not JSON", imports=b'[["module","line"],["os.path",1]]')
    assert (stored.imports, stored.marks) == ([IMPORT], b"")
