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
    return replace(results, vector_coverage=int(coverage * 10_000) / 10_000)
