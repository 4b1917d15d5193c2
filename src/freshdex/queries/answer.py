"""One query, of any kind, over any number of sources."""

from collections.abc import Sequence
from dataclasses import replace

from freshdex.api.query import Query
from freshdex.core.results import Results
from freshdex.models import Reranker
from freshdex.queries import references, symbols
from freshdex.queries.search import ranked
from freshdex.queries.source import Source


def answer(query: Query, sources: Sequence[Source], reranker: Reranker | None) -> Results:
    if home := next((source for source in sources if source.origin is not None), None):
        results = ranked.related(query, sources, home, home.origin or "")
    elif query.operation == "search":
        results = ranked.search(query, sources, reranker)
    elif query.operation == "grep":
        from freshdex.queries.grep import grep  # RE2 is loaded only when it is needed

        results = grep(query, sources)
    elif query.operation == "symbol":
        results = symbols.definitions(query, sources)
    elif query.operation == "refs":
        results = references.references(query, sources)
    else:
        results = symbols.outline(query, sources)
    sizes = [max(source.snapshot.keywords.size, 1) for source in sources]
    coverage = sum(source.coverage * size for source, size in zip(sources, sizes, strict=True)) / sum(sizes)
    notes = (*results.notes, *_guesses(query, sources))
    return replace(results, vector_coverage=int(coverage * 10_000) / 10_000, notes=notes)


def _guesses(query: Query, sources: Sequence[Source]) -> list[str]:
    """A legacy encoding can be misread. Says so where that would show in the answer, or could hide a match."""
    guessed = {path: guess for source in sources for path, guess in source.guessed.items()}
    if query.operation != "search" and not query.text.isascii():  # an exact query promises every match
        guessed |= {record.path: record.guess for source in sources for record in source.files if record.guess}
    if not guessed:
        return []
    path = min(guessed)
    others = f" So was the encoding of {len(guessed) - 1:,} more." * (len(guessed) > 1)
    return [f"The encoding of {path!r} was guessed, as {guessed[path]}.{others} If letters are wrong, save as UTF-8."]
