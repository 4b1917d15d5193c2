"""Where a name is defined, and what a file or folder defines."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from freshdex.api.operations import Outline, Symbols
from freshdex.api.query import Query
from freshdex.core.places import KINDS
from freshdex.core.records import TYPE_KINDS, FileRecord, Symbol
from freshdex.core.results import Hit, Results
from freshdex.core.terms import name_term, terms
from freshdex.languages.names import ROOT_QUALIFIERS, bare_name, is_test, macro_name, split_name
from freshdex.queries.source import Source, indexed_file, page

_SUGGESTIONS = 5


class _Definition(NamedTuple):
    fit: int
    source: Source
    record: FileRecord
    symbol: Symbol


def _defined(text: str, sources: Sequence[Source]) -> list[_Definition]:
    parts = split_name(text)
    # A name may itself hold a separator, as an Elixir module's does.
    names = {parts[-1], text.strip(), *(".".join(parts[start:]) for start in range(min(len(parts), 8)))}
    return [
        _Definition(fit, source, record, symbol)
        for source in sources
        for record in source.among(
            set[int]().union(*(source.snapshot.keywords.files_with("defines", name_term(name)) for name in names))
        )
        for symbol in source.facts(record.id).symbols
        if symbol.name in names and (fit := _fit(parts, record, symbol))
    ]


def definitions(request: Symbols, query: Query, sources: Sequence[Source]) -> Results:
    matches, bare = _defined(request.name, sources), bare_name(request.name)
    if not matches and bare != request.name:
        matches = _defined(bare, sources)
    if not matches and (macro := macro_name(bare)):  # only a macro: Ruby's save! is not its save
        matches = [match for match in _defined(macro, sources) if match.symbol.kind == "macro"]
    if not matches:
        return page(query, [], 0, suggestions=_similar_names(split_name(bare)[-1], sources))

    best = max(match.fit for match in matches)
    matches = sorted((match for match in matches if match.fit == best), key=_order)
    return page(query, _definition_hits(matches[query.offset :], request.body), len(matches))


def _definition_hits(matches: list[_Definition], body: bool) -> Iterator[Hit]:
    last, lines = None, list[bytes]()
    for _, source, record, symbol in matches:
        if body and last is not record:
            last, lines = record, source.text(record.id).split(b"\n")
        text = b"\n".join(lines[symbol.start_line - 1 : symbol.end_line]).decode() if body else symbol.signature
        yield _hit(source, record, symbol, text, symbol.docstring)


def _order(definition: _Definition) -> tuple[int, bool, bool, bool]:
    """Source before tests, a definition before its prototype, and a type before its constructor."""
    _, _, record, symbol = definition
    prototype = symbol.signature.endswith(";")
    return KINDS.index(record.kind), prototype, symbol.kind not in TYPE_KINDS, symbol.kind == "module"


def _fit(parts: list[str], record: FileRecord, symbol: Symbol) -> int:
    """3: the qualifiers are its scope. 2: they lie along its path and scope. 1: it is only a heading. 0: no match."""
    qualified = split_name(symbol.qualified)
    if qualified[-len(parts) :] == parts:
        return 1 if symbol.kind == "section" else 3
    trail = iter([*re.split(r"[/.]", record.path.replace("-", "_")), *qualified[:-1]])
    in_order = all(part in trail for part in parts[:-1] if part not in ROOT_QUALIFIERS)
    return 2 if in_order and symbol.kind != "section" else 0


def _similar_names(name: str, sources: Sequence[Source]) -> tuple[str, ...]:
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
    return tuple(known[near] for near in get_close_matches(name_term(name).lower(), known, _SUGGESTIONS, 0.7))


def outline(request: Outline, query: Query, sources: Sequence[Source]) -> Results:
    for source in sources:
        for record in source.files:
            if record.skipped and record.path in source.prefixes:
                indexed_file(source.snapshot, record.path)  # raises, with the reason
    files = [(source, record) for source in sources for record in source.files if not record.skipped]
    return page(
        query, (hit for source, record in files for hit in _outline(source, record, record.path in source.prefixes))
    )


def _outline(source: Source, record: FileRecord, in_full: bool) -> Iterator[Hit]:
    yield source.hit(record, 1, max(record.lines, 1), None, "", kind="file", summary=record.summary or None)
    for module, line in source.facts(record.id).imports if in_full else ():
        yield source.hit(record, line, line, None, module, kind="import")

    symbols = source.facts(record.id).symbols
    parents: list[Symbol] = []
    for symbol in symbols if in_full else _main_symbols(symbols, record):
        while parents and not _inside(symbol, parents[-1]):
            parents.pop()
        yield _hit(
            source,
            record,
            symbol,
            symbol.signature,
            symbol.docstring.partition("\n")[0],
            len(parents) if in_full else 0,
        )
        parents.append(symbol)


def _main_symbols(symbols: list[Symbol], record: FileRecord) -> list[Symbol]:
    """What a folder's map shows of a file: not the members of its own types and functions, nor its tests."""
    owners = {symbol.qualified for symbol in symbols if symbol.kind != "module"}
    return [
        symbol
        for symbol in symbols
        if symbol.scope not in owners and not (record.kind == "code" and is_test(symbol.qualified))
    ]


def _inside(symbol: Symbol, outer: Symbol) -> bool:
    return symbol.end_line <= outer.end_line and len(symbol.scope) > len(outer.scope)


def _hit(
    source: Source, record: FileRecord, symbol: Symbol, text: str, docstring: str, depth: int | None = None
) -> Hit:
    more = {"kind": symbol.kind, "signature": symbol.signature, "docstring": docstring or None, "depth": depth}
    return source.hit(record, symbol.start_line, symbol.end_line, symbol.qualified, text, 1.0, **more)
