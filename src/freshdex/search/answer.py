"""One query, of any kind, over any number of sources."""

from collections.abc import Sequence
from dataclasses import replace

from freshdex.embedding import Reranker
from freshdex.model import Query, Results
from freshdex.search import ranked, references, symbols
from freshdex.search.source import Source


def answer(
    query: Query, sources: Sequence[Source], reranker: Reranker | None, origin: tuple[int, str] | None
) -> Results:
    """`origin` is the source and the path that a `related` query starts from."""
    if origin:
        results = ranked.related(query, sources, sources[origin[0]], origin[1])
    elif query.operation == "search":
        results = ranked.search(query, sources, reranker)
    elif query.operation == "grep":
        from freshdex.search.grep import grep  # RE2 is loaded only when it is needed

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
