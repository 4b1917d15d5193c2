"""Where a name is defined, and what a file or folder defines."""

from collections.abc import Iterator, Sequence

from freshdex.api.operations import Outline, Symbols
from freshdex.api.query import Query
from freshdex.core.places import file_and_line
from freshdex.core.records import FileRecord, Symbol
from freshdex.core.results import Hit, Results
from freshdex.languages.imports import family_of
from freshdex.languages.names import bare_name, is_test, split_name
from freshdex.queries import blind_spots
from freshdex.queries.definitions import Definition, named, suggestions
from freshdex.queries.graph import imported, notes, targets
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.package_source import PackageSource
from freshdex.queries.source import Source, indexed_file, page


def definitions(request: Symbols, query: Query, sources: Sequence[Source]) -> Results:
    is_place = file_and_line(request.name.strip())
    matches = [] if is_place else named(request.name, sources)
    if all(match.symbol.kind == "section" for match in matches):
        matches = _resolved(request.name, [one for one in sources if not isinstance(one, PackageSource)]) or matches
    near = {} if matches or is_place else suggestions(request.name, sources)
    remarks = near.pop("notes", ()) + (() if is_place else _blind_spots(request.name, matches, sources))
    if not (is_place or request.deps) and all(match.symbol.kind == "section" for match in matches):
        remarks = (*(note for source in sources for note in imported.advice(Project(source), request.name)), *remarks)
    return page(query, _definition_hits(matches[query.offset :], request.body), len(matches), notes=remarks, **near)


def _blind_spots(text: str, matches: list[Definition], sources: Sequence[Source]) -> tuple[str, ...]:
    families = {family_of(match.record.language) for match in matches if match.symbol.kind != "section"}
    name = split_name(bare_name(text))[-1]
    return tuple(note for source in sources for note in notes.of_definition(Project(source), name, families))


def _resolved(text: str, sources: Sequence[Source]) -> list[Definition]:
    """What is no symbol of that name: a field, an inherited method, an expression from the code, or FILE:LINE."""
    return [
        Definition(resolver.project.source, resolver.project.current(found.file), targets.as_symbol(found))
        for resolver, found in targets.find(list(map(Resolver, sources)), text)
        if resolver.project.is_wanted(found.file)
    ]


def _definition_hits(matches: list[Definition], body: bool) -> Iterator[Hit]:
    for source, record, symbol, _ in matches:
        text = symbol.signature
        if body:
            file = Project(source).load([record])[0]
            symbol = symbol._replace(start_line=targets.first_line(file, symbol))
            text = "\n".join(map(file.line, range(symbol.start_line, symbol.end_line + 1)))
        yield _hit(source, record, symbol, text, symbol.docstring)


def outline(request: Outline, query: Query, sources: Sequence[Source]) -> Results:
    for source in sources:
        for record in source.files:
            if record.skipped and record.path in source.prefixes:
                indexed_file(source.snapshot, record.path)  # raises, with the reason
    files = [(source, record) for source in sources for record in source.files if not record.skipped]
    hits = (hit for source, record in files for hit in _outline(source, record, record.path in source.prefixes))
    return page(query, hits, notes=tuple(blind_spots.of_outline(sources)))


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
