"""The scores of the product as it is configured, with plain BM25 and semble beside it.

    python bench/quality.py DATA CHECKOUTS [--clones CLONES] [--semble PATH] [--sets NAME...]

The shipped weights were fitted on these queries, but for the pasted ones; bench/fit.py gives cross-validated scores.
"""

from collections import defaultdict
from pathlib import Path
from statistics import mean

import measuring
import messages
import queries
from measuring import SEMBLE_CAVEAT

from freshdex.api.operations import Search
from freshdex.api.query import Query
from freshdex.core import system
from freshdex.core.places import Where
from freshdex.core.terms import STOP_TERMS, terms
from freshdex.engine.engine import Engine
from freshdex.store.keywords import idf
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config

MODES = {"without vectors": "keyword", "with vectors": "auto"}
BM25 = "plain BM25 over code"


def main():
    parser = measuring.arguments(__doc__)
    parser.add_argument("--clones", type=Path, help="for reports: a clone of each repository; its files are changed")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these repositories alone")
    parser.add_argument("--sets", nargs="+", metavar="NAME", default=[""], help="the sets whose names start so")
    parser.add_argument("--seed", type=int, default=0, help="for drawing the pasted messages")
    parser.add_argument("--semble-alpha", type=float, help="0 scores its keyword side, for use with a stand-in model")
    args = parser.parse_args()
    if args.semble:
        print(SEMBLE_CAVEAT)

    engine, tables = Engine(config.load(), watch=True), defaultdict(lambda: defaultdict(list))
    for repo, whole, all_sets in [*queries.all_sets(args.data, args.checkouts), *pasted_sets(args)]:
        sets = {name: cases for name, cases in all_sets.items() if cases and name.startswith(tuple(args.sets))}
        if sets and (not args.only or repo.name in args.only):
            if error := engine.index(Where(root=str(repo.root(whole))))[0].error:
                raise SystemExit(error)
            measure(engine, repo, whole, sets, MODES, tables)
            if args.semble and not whole:
                measure_semble(args, repo, sets, tables["semble"])
    for repo, case in queries.reports(args.data, args.clones) if args.clones else ():
        measure(engine, repo, True, {"reports": [case]}, {"without vectors": "keyword"}, tables)
    engine.close()

    for title, rows in tables.items():
        queries.print_table(title, rows)


def pasted_sets(args):
    for repo in queries.repos(queries.APPS, args.checkouts) if "pasted".startswith(tuple(args.sets)) else ():
        own_lines, users = messages.labels(repo.checkout, args.seed)
        literals = messages.literals(repo.checkout, args.seed)
        yield repo, True, {"pasted literals": literals, "pasted labels": own_lines, "pasted labels, their users": users}


def measure(engine, repo, whole, sets, modes, tables):
    where = Where(root=str(repo.root(whole)))
    for title, mode in modes.items():
        for name, cases in sets.items():
            for case in cases:
                found = engine.ask(Query(Search(case.query, mode, hints=case.hints), where))
                hits = [(repo.path(hit.path, whole), hit.start_line, hit.end_line) for hit in found.results]
                sizes = {"hit bytes": mean(len(hit.text.encode()) for hit in found.results)} if hits else {}
                tables[title][name].append(score(case, hits) | sizes | {"ms": found.took_ms, "weak": found.weak})
    engine.catalog.unload_idle(0)

    store = SqliteStore(system.state_dir(), repo.root(whole))
    with store.snapshot() as snapshot:
        for name, cases in sets.items():
            for case in cases:
                hits = [(repo.path(path, whole), *lines) for path, *lines in bm25(snapshot, case)]
                tables[BM25][name].append(score(case, hits))
    store.close()


def bm25(snapshot, case):
    """The best ten of the product's own chunks and terms, with no other signal. Hints are added to the query."""
    keywords = snapshot.keywords
    words = set(terms(" ".join([case.query, *case.hints])).split()) - STOP_TERMS
    rarities = [{term: idf(keywords.frequency(term), keywords.size)} for term in sorted(words)]
    scores = keywords.top(rarities, None, 10, ["code"])
    chunks = sorted(snapshot.chunks(list(scores)), key=lambda chunk: -scores[chunk.id])
    records = snapshot.records([chunk.file for chunk in chunks])
    return [(records[chunk.file].path, chunk.start_line, chunk.end_line) for chunk in chunks]


def measure_semble(args, repo, sets, rows):
    asked = [(name, case) for name, cases in sets.items() for case in cases]
    with measuring.semble(args.semble, repo.root()) as peer:
        outcome = peer([case.query for _, case in asked], args.semble_alpha)
    for (name, case), hits, seconds in zip(asked, outcome["hits"], outcome["times"], strict=True):
        scores = score(case, [(repo.path(path), *lines) for path, *lines in hits])
        rows[name].append(scores | {"hit bytes": mean(outcome["sizes"]), "ms": seconds * 1000})


def score(case, hits):
    return queries.scores(case.labels, hits) if case.labels else {}


if __name__ == "__main__":
    main()
