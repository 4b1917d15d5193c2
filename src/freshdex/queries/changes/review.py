"""The answer of `changes`: uses of what is gone, the definitions that changed, their callers, and their tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from freshdex import languages
from freshdex.api.operations import Changes
from freshdex.api.query import Query
from freshdex.core.records import FUNCTION_KINDS, Definition, FileRecord, Revision
from freshdex.core.results import Hit, Results
from freshdex.queries import blind_spots
from freshdex.queries.changes import leftovers, matching, ranges, reach, versions
from freshdex.queries.changes.matching import Pair
from freshdex.queries.changes.versions import Versions
from freshdex.queries.graph import edges, notes, relations
from freshdex.queries.graph.file import Declaration
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.source import Source, page
from freshdex.queries.workers import Workers
from freshdex.workspace.commits import Repository

MAX_FOLLOWED = 300  # changed definitions whose uses are looked for, and as many removed ones


class _Change(NamedTuple):
    kind: str  # added, removed or changed
    definition: Definition
    pair: Pair
    current: Declaration | None = None  # the same definition in the code as it is now


def changes(request: Changes, query: Query, sources: Sequence[Source], workers: Workers) -> Results:
    hits, remarks = list[Hit](), list[str]()
    for source in sources:
        own_hits, own_remarks = _review(source, request.rev.strip(), workers)
        hits += own_hits
        remarks += [f"{source.name}: {remark}" for remark in own_remarks] if sources[1:] else own_remarks
    return page(query, hits[query.offset :], len(hits), notes=tuple(dict.fromkeys(remarks)))


def _review(source: Source, revision: str, workers: Workers) -> tuple[list[Hit], list[str]]:
    repository = Repository(source.checkout("changes"))
    workers.pool.warm(1)  # it starts while git works
    all_files, remarks = ranges.difference(repository, revision)
    wanted = [file for file in repository.as_on_disk(all_files) if source.wanted(FileRecord(file.path, ""))]
    if outside := len(all_files) - len(wanted):
        remarks.append(f"Changed files outside the paths and filters, which were left out: {outside:,}.")

    files = versions.read(repository, wanted, workers)
    pairs = matching.match(files)
    resolver = Resolver(Project(source).whole)
    changed = [change for pair in pairs for change in _changes(resolver, pair)]
    followed = sorted((change for change in changed if change.current), key=_urgency)
    gone = [pair for pair in pairs if pair.old and (not pair.new or pair.is_renamed or pair.is_moved)]
    if max(len(followed), len(gone)) > MAX_FOLLOWED:
        remarks.append(f"The uses of only {MAX_FOLLOWED} definitions were looked for. Narrow it with a path.")
    followed, gone = followed[:MAX_FOLLOWED], sorted(gone, key=lambda pair: bool(pair.new))[:MAX_FOLLOWED]

    stale = _stale_uses(resolver, gone, files)
    definitions = _definition_hits(resolver.project.source, files, changed, pairs)
    callers = _caller_hits(resolver, followed)
    tests, stopped_at = reach.tests_of(resolver, [change.current for change in followed if change.current])
    test_hits = [_test_hit(resolver.project.source, test) for test in tests]

    if stopped_at:
        remarks.append(f"Too much leads to this change, so tests at depth {stopped_at} or more may be missing.")
    if followed and not tests:
        remarks.append("No test was seen to reach it. One that does so only inside a framework cannot be seen.")
    remarks += [*_unread(files), *notes.unread([resolver])]
    remarks += blind_spots.skipped(blind_spots.skipped_source(resolver.project.source)) if changed else []
    return [*stale, *definitions, *callers, *test_hits], remarks


def _changes(resolver: Resolver, pair: Pair) -> Iterator[_Change]:
    if pair.old and (not pair.new or pair.is_renamed):
        yield _Change("removed", pair.old, pair)
    if pair.new and (not pair.old or pair.is_renamed or pair.is_edited):
        kind = "changed" if pair.old and not pair.is_renamed else "added"
        yield _Change(kind, pair.new, pair, _current(resolver, pair.new))


def _current(resolver: Resolver, definition: Definition) -> Declaration | None:
    """In its own file, or else in the one file that has it now."""
    project, symbol = resolver.project, definition.symbol
    own = project.file(definition.path) if definition.path in project.records else None
    for files in ([own] if own else [], project.defining(symbol.name, matching.family(definition))):
        same = [(file, other) for file in files for other in file.symbols if other.qualified == symbol.qualified]
        if len({file for file, _ in same}) == 1:
            file, best = min(same, key=lambda found: (found[1] != symbol, found[1].signature != symbol.signature))
            return file.declaration_of(best)
    return None


def _urgency(change: _Change) -> tuple[bool, bool, bool]:
    """A new signature is likeliest to break a caller, and a new definition least."""
    is_test = bool(change.current and change.current.file.record.kind == "test")
    return is_test, not change.pair.has_new_signature, change.kind == "added"


def _unread(files: Sequence[Versions]) -> Iterator[str]:
    reasons = Counter(file.not_compared for file in files)
    if over := reasons[versions.OVER_THE_LIMIT]:
        limit = f"{versions.MAX_FILES:,} source files or {versions.MAX_BYTES >> 20} MiB"
        yield f"One query compares {limit}, so {over:,} more are only listed. Narrow it with a path."
    broken = (file.file.path for file in files if _unparsed_lines(file.old) != _unparsed_lines(file.new))
    if listed := blind_spots.first_few(broken):
        yield f"Not fully parsed, so a definition may be missed, or wrongly called removed: {listed}."


def _unparsed_lines(version: Revision | None) -> list[bytes]:
    return [version.text[start:end] for start, end in version.facts.errors] if version else []


# The hits, in the order of the answer.


def _stale_uses(resolver: Resolver, gone: Sequence[Pair], files: Sequence[Versions]) -> list[Hit]:
    fates = {pair.old: _fate(pair) or "removed" for pair in gone if pair.old}
    old_files = {file.file.path: file.old for file in files if file.old}
    hits: dict[tuple[str, int], Hit] = {}
    for use, definition, is_certain in leftovers.find(resolver, list(fates), old_files):
        name = definition.symbol.qualified
        reason = f"{'still names' if is_certain else 'may still name'} {name}, which was {fates[definition]}"
        hit = relations.use_hit(resolver, use, certain=is_certain, reason=reason, via=(name,))
        hits.setdefault((hit.path, hit.start_line), replace(hit, kind="caller", depth=0))
    return sorted(hits.values(), key=lambda hit: (not hit.certain, hit.path, hit.start_line))


def _fate(pair: Pair) -> str:
    if not pair.new:
        return ""
    where = f" in {pair.new.path}" if pair.is_moved else ""
    return f"renamed to {pair.new.symbol.qualified}{where}" if pair.is_renamed else f"moved to {pair.new.path}"


def _origin(pair: Pair) -> str:
    if not pair.old:
        return ""
    remarks = [f"renamed from {pair.old.symbol.qualified}"] if pair.is_renamed else []
    remarks += [f"moved from {pair.old.path}"] if pair.is_moved else []
    if pair.has_new_signature and not pair.is_renamed:
        remarks.append(f"its signature was {pair.old.symbol.signature}")
    return "; ".join(remarks)


def _definition_hits(
    source: Source, files: Sequence[Versions], changed: Sequence[_Change], pairs: Sequence[Pair]
) -> list[Hit]:
    """By file, with source first. A file in which no definition changed has a hit of its own, after those."""
    hits = [_definition_hit(source, change) for change in changed]
    hits.sort(key=lambda hit: (languages.kind_of(hit.path, hit.language) == "test", hit.path, hit.start_line))

    listed = {change.definition.path for change in changed}
    moved_to = {pair.old.path: pair.new.path for pair in pairs if pair.old and pair.new and pair.is_moved}
    moved_from = {new: old for old, new in moved_to.items()}
    for file, old, new, not_compared in (file for file in files if file.file.path not in listed):
        if not_compared:
            reason = f"not compared: {not_compared}"
        elif file.path in moved_to or file.path in moved_from:
            way = f"to {moved_to[file.path]}" if file.path in moved_to else f"from {moved_from[file.path]}"
            reason = f"definitions moved {way}"
        else:
            reason = "no definition changed" if old and new and (old.definitions or new.definitions) else ""
        kind = "added" if not file.old else "changed" if file.new else "removed"
        hits.append(_old_hit(source, file.path, 1, 1, None, "", kind=kind, reason=reason or None))
    return hits


def _definition_hit(source: Source, change: _Change) -> Hit:
    symbol, current = change.definition.symbol, change.current
    reason = _fate(change.pair) if change.kind == "removed" else _origin(change.pair)
    fields: dict[str, Any] = {"kind": change.kind, "signature": symbol.signature, "reason": reason or None}
    if current and (now := current.file.symbol_of(current)):
        return source.hit(
            current.file.record, now.start_line, now.end_line, symbol.qualified, symbol.signature, **fields
        )
    lines = symbol.start_line, symbol.end_line
    return _old_hit(source, change.definition.path, *lines, symbol.qualified, symbol.signature, **fields)


def _old_hit(source: Source, path: str, start: int, end: int, symbol: str | None, text: str, **fields: Any) -> Hit:
    """For a place that the index may not have."""
    return Hit(source.name, source.root, path, start, end, symbol, languages.language_of(path), 1.0, text, **fields)


def _caller_hits(resolver: Resolver, followed: Sequence[_Change]) -> list[Hit]:
    """The calls of a function, and the uses of anything else. Those in tests are listed as tests."""
    hits = []
    for change in followed:
        if not (definition := change.current):
            continue
        uses = edges.incoming(resolver, definition, edges.IN_CODE).edges
        is_function = change.definition.symbol.kind in FUNCTION_KINDS
        links = relations.one_a_line(
            relations.Link(use, definition, None, doubt)
            for use, _, doubt in uses
            if use.file.record.kind != "test" and not (is_function and doubt and use.kind != "call")
            if not ((caller := edges.caller_of(use)) and reach.is_test(caller))
        )
        hits += [
            replace(relations.hit_of(resolver, link), kind="caller", via=(definition.qualified,)) for link in links
        ]
    return sorted(hits, key=lambda hit: not hit.certain)


def _test_hit(source: Source, test: reach.Test) -> Hit:
    fields: dict[str, Any] = {"depth": len(test.via), "via": test.via, "certain": not test.doubt}
    text = test.file.line(test.line)
    return source.hit(
        test.file.record, test.line, test.line, test.name, text, kind="test", reason=test.doubt or None, **fields
    )
