"""The answer of `history`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from freshdex import languages
from freshdex.api.operations import RANKED_K, History
from freshdex.api.query import Query
from freshdex.core.places import KINDS, file_and_line
from freshdex.core.records import Commit, FileRecord
from freshdex.core.results import Hit, Results
from freshdex.queries.graph import targets
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.history import lines, words
from freshdex.queries.source import Source, page
from freshdex.queries.workers import Workers
from freshdex.workspace.commits import Repository
from freshdex.workspace.policy import Policy

_MAX_DEFINITIONS = 3  # of an ambiguous name


class _Checkout(NamedTuple):
    source: Source
    repository: Repository
    head: str


def history(request: History, query: Query, sources: Sequence[Source], workers: Workers) -> Results:
    text, checkouts, remarks = request.query.strip(), list[_Checkout](), list[str]()
    for source in sources:
        repository = Repository(source.checkout("history"))
        if head := repository.head():
            checkouts.append(_Checkout(source, repository, head))
        else:
            remarks.append(f"{source.name} has no commit yet.")
        if repository.cut_commits():
            remarks.append(f"{source.name} is a shallow clone, so its history is cut. `git fetch --unshallow` gets it.")

    by_resolver = {Resolver(checkout.source): checkout for checkout in checkouts}
    place = file_and_line(text)
    is_place = bool(place and any(resolver.project.files_named(place[0]) for resolver in by_resolver))
    found = targets.find(list(by_resolver), text) if is_place or len(text.split()) == 1 else []
    found = [pair for pair in found if is_place or pair[0].project.is_wanted(pair[1].file)]
    if found:
        definitions = [(by_resolver[resolver], definition) for resolver, definition in found]
        results = _of_definitions(query, definitions, workers)
    elif place and is_place:
        results = _of_line(query, by_resolver, place, workers)
    else:
        results = _of_words(query, checkouts, workers)
    return replace(results, notes=(*results.notes, *remarks))


def _about(commit: Commit) -> dict[str, Any]:
    return {"commit": commit.id, "date": commit.date, "author": commit.author}


def _traced(source: Source, file: File, span: range, name: str, trace: lines.Trace) -> list[Hit]:
    return [
        source.hit(file.record, span[0], span[-1], name, commit.message, reason=remark or None, **_about(commit))
        for commit, remark in trace.entries
    ]


def _edited(subject: str, trace: lines.Trace) -> list[str]:
    if not trace.is_edited:
        return []
    return [f"{subject} has changes that are not committed." if trace.entries else f"{subject} is not committed yet."]


def _of_definitions(query: Query, found: list[tuple[_Checkout, Declaration]], workers: Workers) -> Results:
    hits, remarks = list[Hit](), list[str]()
    for (source, repository, head), definition in found[:_MAX_DEFINITIONS]:
        file, symbol = definition.file, targets.as_symbol(definition)
        span = range(targets.first_line(file, symbol), symbol.end_line + 1)
        trace = lines.of_definition(repository, workers, head, file.path, symbol, span)
        hits += _traced(source, file, range(symbol.start_line, span.stop), symbol.qualified, trace)
        remarks += _edited(symbol.qualified, trace)

    if found[1:]:
        hits.sort(key=lambda hit: datetime.fromisoformat(hit.date or ""), reverse=True)
        listed = ", ".join(f"{one.qualified} ({one.place})" for _, one in found[:_MAX_DEFINITIONS])
        remarks.append(f"Of {len(found):,} definitions, these were followed: {listed}. Qualify it, or give FILE:LINE.")
    return page(query, hits[query.offset :], len(hits), notes=tuple(remarks))


def _of_line(query: Query, checkouts: dict[Resolver, _Checkout], place: tuple[str, int], workers: Workers) -> Results:
    hits, remarks, line = list[Hit](), list[str](), place[1]
    for resolver, (source, repository, head) in checkouts.items():
        paths = sorted(resolver.project.files_named(place[0]))[:_MAX_DEFINITIONS]
        for file in filter(None, map(resolver.project.file, paths)):
            trace = lines.of_line(repository, workers, head, file.path, file.text, line)
            hits += _traced(source, file, range(line, line + 1), "", trace)
            remarks += _edited(f"{file.path}:{line}", trace)
    remarks.append("That line is in no definition, so it was followed by itself.")
    return page(query, hits[query.offset :], len(hits), notes=tuple(remarks))


def _file_rank(source: Source, policy: Policy, existing: set[str], path: str) -> int | None:
    """Lower for a file that is better to show: one that still exists, then code. None for one that does not count."""
    if not (source.wanted(FileRecord(path, "")) and policy.wanted(path)):
        return None
    rank = KINDS.index(languages.kind_of(path, languages.language_of(path)))
    return rank if path in existing else rank + len(KINDS)


def _of_words(query: Query, checkouts: list[_Checkout], workers: Workers) -> Results:
    end, hits, remarks, is_complete = query.offset + (query.k or RANKED_K), list[Hit](), list[str](), True
    if len(query.text.split()) == 1 and checkouts:
        remarks.append(f"Nothing here defines {query.text.strip()[:80]}, so messages and changed names were searched.")

    for source, repository, head in checkouts:
        policy, existing = Policy(repository.root, workers.settings), {one.path for one in source.files}
        rank = partial(_file_rank, source, policy, existing)
        answer = words.search(repository, head, query.text, rank, end + 1, query.wait)
        remarks, is_complete = remarks + answer.notes, is_complete and answer.is_complete
        for commit, score, path, name in answer.found:
            language, message = languages.language_of(path), commit.message
            hits.append(
                Hit(source.name, source.root, path, 1, 1, name or None, language, score, message, **_about(commit))
            )

    hits.sort(key=lambda hit: -hit.score)
    results = page(query, hits[query.offset : end], min(len(hits), end), notes=tuple(remarks), fresh=is_complete)
    return replace(results, truncated=len(hits) > end)
