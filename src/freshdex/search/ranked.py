from freshdex.search.intent import understand
from freshdex.search.source import page


def search(query, sources, reranker):
    intent = understand(query.text, [s.snapshot.keywords for s in sources])
    hits = []
    for s in sources:
        top = s.snapshot.keywords.top(dict.fromkeys(intent.weights, 1.0), s.file_ids, query.offset + (query.k or 10))
        chunks = s.snapshot.chunks(list(top))
        recs = s.snapshot.records([c.file for c in chunks])
        hits += [
            s.hit(
                recs[c.file],
                c.start_line,
                c.end_line,
                c.symbol,
                s.snapshot.excerpt(c).decode(),
                top[c.id] / (top[c.id] + 10),
            )
            for c in chunks
        ]
    hits = sorted(hits, key=lambda h: -h.score)[: query.offset + (query.k or 10)]
    return page(query, hits[query.offset :], len(hits))


def related(query, sources, home, path):
    return page(query, [], 0)
