"""One query, of any kind, over any number of sources."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from freshdex.api.operations import OPERATIONS
from freshdex.api.query import Query
from freshdex.core.results import Results
from freshdex.models import Reranker
from freshdex.models.hints import HintWriter
from freshdex.queries.package_source import PackageSource
from freshdex.queries.source import Source
from freshdex.queries.workers import Workers

# Each takes the request, its query and the sources. One that is missing fails here, when the engine loads.
_HANDLERS = {
    request_type: getattr(import_module(f"freshdex.queries.{operation.handler[0]}"), operation.handler[1])
    for request_type, operation in OPERATIONS.items()
}


class Extras(NamedTuple):
    """What some handlers need beside their sources."""

    reranker: Reranker | None
    hint_writer: HintWriter | None
    workers: Workers


def answer(query: Query, sources: Sequence[Source], available: Extras) -> Results:
    extras = {name: getattr(available, name) for name in query.operation.extras}
    results: Results = _HANDLERS[type(query.request)](query.request, query, sources, **extras)

    own = [source for source in sources if not isinstance(source, PackageSource)]
    sizes = [max(source.snapshot.keywords.size, 1) for source in own]
    coverage = sum(source.coverage * size for source, size in zip(own, sizes, strict=True)) / sum(sizes)
    notes = (*results.notes, *_encoding_notes(query, sources))
    return replace(results, vector_coverage=int(coverage * 10_000) / 10_000, notes=notes)


def _encoding_notes(query: Query, sources: Sequence[Source]) -> list[str]:
    """A legacy encoding can be misread. Says so where that would show in the answer, or could hide a match."""
    guessed = {path: guess for source in sources for path, guess in source.guessed.items()}
    if not query.operation.ranked and not query.text.isascii():  # an exact query promises every match
        guessed |= {record.path: record.guess for source in sources for record in source.files if record.guess}
    if not guessed:
        return []

    path = min(guessed)
    others = f" So was the encoding of {len(guessed) - 1:,} more." if len(guessed) > 1 else ""
    return [f"The encoding of {path!r} was guessed, as {guessed[path]}.{others} If letters are wrong, save as UTF-8."]
