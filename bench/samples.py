"""The ranker's own evidence for each labelled query, from which bench/fit.py fits and scores weights."""

from typing import NamedTuple

import numpy as np
import queries

from freshdex.api.operations import Search
from freshdex.api.query import Query
from freshdex.core import system
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.indexing.backfill import space_of
from freshdex.models import open_embedder
from freshdex.models.gate import Gate
from freshdex.queries.search.candidates import gather
from freshdex.queries.search.intent import understand
from freshdex.queries.search.meaning import of_text
from freshdex.queries.search.ranked import evidence_of
from freshdex.queries.search.ranking import Evidence
from freshdex.queries.source import Source
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config


class Sample(NamedTuple):
    repo: str
    set: str
    case: queries.Case
    hits: list  # of every candidate: its path and lines
    right: list  # for each label, which candidates match it
    evidence: Evidence | None  # None with no candidate


def collect(data, checkouts, clones):
    """The samples without vectors, and with them. Reports have none, as each is of another revision."""
    settings = config.load()
    engine, embedder = Engine(settings), open_embedder(settings.embedding)
    without_vectors, with_vectors = [], []
    for repo, whole, sets in queries.all_sets(data, checkouts):
        engine.index(Where(root=str(repo.root(whole))))
        without_vectors += of_index(repo, whole, sets, None)
        with_vectors += of_index(repo, whole, sets, embedder)
        engine.catalog.unload_idle(0)
    for repo, case in queries.reports(data, clones):
        engine.await_text(Where(root=str(repo.root())))
        without_vectors += of_index(repo, True, {"reports": [case]}, None)
        engine.catalog.unload_idle(0)
    engine.close()
    return without_vectors, with_vectors


def of_index(repo, whole, sets, embedder):
    root, gate, found = repo.root(whole), Gate.of_commit(allow_remote=True), []
    space = space_of(embedder, gate) if embedder else None
    store = SqliteStore(system.state_dir(), root)
    with store.snapshot() as snapshot:
        for name, cases in sets.items():
            for case in cases:
                source = Source(repo.name, str(root), snapshot, Query(Search(case.query)), gate, (), embedder, space)
                intent, meaning = understand(case.query, [snapshot], case.hints), of_text(case.query, [source])
                candidates = gather(intent, [source], meaning, 10)
                hits = [(repo.path(c.record.path, whole), c.chunk.start_line, c.chunk.end_line) for c in candidates]
                right = [np.array([label.matches(*hit) for hit in hits], bool) for label in case.labels]
                evidence = evidence_of(intent, candidates, meaning) if candidates else None
                found.append(Sample(repo.name, name, case, hits, right, evidence))
    store.close()
    return found
