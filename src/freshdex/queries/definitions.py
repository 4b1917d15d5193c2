"""From what a user typed to symbols and files, by their names alone."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from freshdex.core.places import KINDS
from freshdex.core.records import TYPE_KINDS, FileRecord, Symbol
from freshdex.core.terms import name_term, terms
from freshdex.languages import LANGUAGES
from freshdex.languages.names import ROOT_QUALIFIERS, bare_name, macro_name, split_name
from freshdex.queries.source import Source

_SUGGESTIONS = 5


class Definition(NamedTuple):
    source: Source
    record: FileRecord
    symbol: Symbol
    fit: int = 3


def named(text: str, sources: Sequence[Source]) -> list[Definition]:
    """The symbols that fit a name best, in the order in which they are shown."""
    matches, bare = _defined(text, sources), bare_name(text)
    if not matches and bare != text:
        matches = _defined(bare, sources)
    if not matches and (macro := macro_name(bare)):  # only a macro: Ruby's save! is not its save
        matches = [match for match in _defined(macro, sources) if match.symbol.kind == "macro"]

    # A name in another letter case is SQL's or PowerShell's. `User` is the class, and not the table `user`.
    matches = [match for match in matches if match.symbol.name in text] or matches
    best = max((match.fit for match in matches), default=0)
    return sorted((match for match in matches if match.fit == best), key=_order)


def _defined(text: str, sources: Sequence[Source]) -> list[Definition]:
    parts = split_name(text)
    # A name may itself hold a separator, as an Elixir module's does.
    names = {parts[-1], text.strip(), *(".".join(parts[start:]) for start in range(min(len(parts), 8)))}
    lowered = {name.lower() for name in names}
    return [
        Definition(source, record, symbol, fit)
        for source in sources
        for record in source.among(
            set[int]().union(
                *(source.snapshot.keywords.files_with("defines", name_term(name)) for name in names | lowered)
            )
        )
        for symbol in source.facts(record.id).symbols
        if symbol.name in names or (LANGUAGES[record.language].ignores_case and symbol.name.lower() in lowered)
        if (fit := _fit(parts, record, symbol))
    ]


def _order(definition: Definition) -> tuple[int, bool, bool, bool]:
    """Source before tests, a definition before its prototype, and a type before its constructor."""
    _, record, symbol, _ = definition
    prototype = symbol.signature.endswith(";")
    return KINDS.index(record.kind), prototype, symbol.kind not in TYPE_KINDS, symbol.kind == "module"


def _fit(parts: list[str], record: FileRecord, symbol: Symbol) -> int:
    """3: the qualifiers are its scope. 2: they lie along its path and scope. 1: it is only a heading. 0: no match."""
    qualified = split_name(symbol.qualified)
    if LANGUAGES[record.language].ignores_case:
        qualified, parts = [part.lower() for part in qualified], [part.lower() for part in parts]
    if qualified[-len(parts) :] == parts:
        return 1 if symbol.kind == "section" else 3
    trail = iter([*re.split(r"[/.]", record.path.replace("-", "_")), *qualified[:-1]])
    in_order = all(part.replace("-", "_") in trail for part in parts[:-1] if part not in ROOT_QUALIFIERS)
    return 2 if in_order and symbol.kind != "section" else 0


def suggestions(text: str, sources: Sequence[Source]) -> dict[str, Any]:
    """The fields of an answer that found no definition. Those with the very same last name come first."""
    last = split_name(bare_name(text))[-1]
    names = dict.fromkeys([last, *_similar_names(last, sources)])
    found = [[match for match in named(name, sources) if match.record.kind != "docs"] for name in names]
    near = [*found[0][: _SUGGESTIONS - 1], *(matches[0] for matches in found[1:] if matches)][:_SUGGESTIONS]
    if not near:
        return {}
    places = ", ".join(f"{symbol.qualified} ({record.path}:{symbol.start_line})" for _, record, symbol, _ in near)
    distinct = dict.fromkeys(match.symbol.qualified for match in near)
    return {"suggestions": tuple(distinct), "notes": (f"Similar names: {places}.",)}


def _similar_names(name: str, sources: Sequence[Source]) -> list[str]:
    known: dict[str, str] = {}
    for source in sources:
        keywords = source.snapshot.keywords
        ids = keywords.nearly_defining(name_term(name), 60)
        ids += keywords.top([{term: 1.0} for term in terms(name).split()[:16]], source.file_ids, 40)
        chunks = source.snapshot.chunks(ids)
        allowed = {record.id for record in source.among({chunk.file for chunk in chunks}) if record.kind != "docs"}
        for chunk in chunks:
            if chunk.file in allowed:
                known |= {defined.lower(): defined for defined in f"{chunk.types} {chunk.names}".split()}
    return [known[near] for near in get_close_matches(name_term(name).lower(), known, _SUGGESTIONS, 0.7)]
