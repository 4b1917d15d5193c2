"""NDCG@10 of the product as it is configured, with semble beside it.

    python bench/quality.py DATA CHECKOUTS [--semble PATH] [--whole]

The shipped weights were fitted on these queries; bench/fit.py gives the cross-validated scores.
"""

from collections import defaultdict
from statistics import mean

import measuring
import queries
from measuring import SEMBLE_CAVEAT

from freshdex.api.operations import Search
from freshdex.api.query import Query
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.workspace import config


def main():
    parser = measuring.arguments(__doc__)
    parser.add_argument("--whole", action="store_true", help="also search whole checkouts, and their docs and tests")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these repositories alone")
    parser.add_argument("--semble-alpha", type=float, help="0 scores its keyword side, for use with a stand-in model")
    args = parser.parse_args()
    if args.semble:
        print(SEMBLE_CAVEAT)
    engine, rows = Engine(config.load(), watch=True), defaultdict(lambda: defaultdict(list))
    for repo in queries.repos(args.data, args.checkouts):
        if args.only and repo.name not in args.only:
            continue
        sets = {"questions": queries.cases(args.data / "annotations", repo)}
        sets["commits"] = queries.cases(args.data / "commits", repo)
        measure(engine, repo, sets | {"off-topic": queries.off_topic(args.data)}, False, rows)
        if args.whole:
            wider = {"whole checkouts": sets["questions"], "other files": queries.cases(queries.OTHER_FILES, repo)}
            measure(engine, repo, wider, True, rows)
        if args.semble:
            measure_semble(args, repo, sets, rows)
        engine.catalog.unload_idle(0)
    engine.close()
    print(f"{'':34}{'queries':>8}{'NDCG@10':>9}{'in top 5':>10}{'weak':>8}{'hit bytes':>11}{'p50 ms':>8}")
    for (name, system), row in sorted(rows.items()):
        cells = [f"{mean(row[key]):{form}}" if row[key] else "-" for key, form in COLUMNS.items()]
        middle = measuring.percentile(row["ms"], 0.5)
        print(
            f"{name:17}{system:17}{len(row['ms']):8}{cells[0]:>9}{cells[1]:>10}{cells[2]:>8}{cells[3]:>11}{middle:8.1f}"
        )


COLUMNS = {"ndcg": ".3f", "top5": ".1%", "weak": ".1%", "bytes": ".0f"}


def measure(engine, repo, sets, whole, rows):
    where = Where(root=str(repo.root(whole)))
    if error := engine.index(where)[0].error:
        raise SystemExit(error)
    for system, mode in (("no vectors", "keyword"), ("with vectors", "auto")):
        for name, cases in sets.items():
            for case in cases:
                found = engine.ask(Query(Search(case.query, mode), where))
                row = rows[name, system]
                hits = [(repo.path(hit.path, whole), hit.start_line, hit.end_line) for hit in found.results]
                score(row, case, hits, found.took_ms)
                row["weak"].append(found.weak)
                row["bytes"] += [len(hit.text.encode()) for hit in found.results]
                for note in found.notes:
                    print(f"{repo.name}: {note}")


def measure_semble(args, repo, sets, rows):
    asked = [(name, case) for name, cases in sets.items() for case in cases]
    with measuring.semble(args.semble, repo.root()) as peer:
        outcome = peer([case.query for _, case in asked], args.semble_alpha)
    for (name, case), hits, seconds in zip(asked, outcome["hits"], outcome["times"], strict=True):
        score(rows[name, "semble"], case, [(repo.path(path), *lines) for path, *lines in hits], seconds * 1000)
        rows[name, "semble"]["bytes"].append(mean(outcome["sizes"]))


def score(row, case, hits, milliseconds):
    row["ms"].append(milliseconds)
    if case.labels:
        row["ndcg"].append(queries.ndcg(case.labels, hits))
        row["top5"].append(any(label.matches(*hit) for label in case.labels for hit in hits[:5]))


if __name__ == "__main__":
    main()
