"""Cold start, query time and memory beside semble and beside their floors, and the speed of making vectors.

    python bench/speed.py DATA CHECKOUTS [--semble PATH] [--corpora tokio redis large] [--runs 3]

"large" is the whole CHECKOUTS folder. Queries use the index in FRESHDEX_HOME, which is completed first if need be.
"""

import os
import subprocess
import time
from contextlib import nullcontext
from statistics import median

import measuring
import queries
from measuring import FRESHDEX, SEMBLE_CAVEAT, cold, percentile, seconds, timings
from tree_sitter import Parser

from freshdex import Index, languages
from freshdex.core import system
from freshdex.indexing.backfill import space_of
from freshdex.models import open_embedder
from freshdex.models.gate import Gate
from freshdex.parsing import syntax
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config

QUESTION = "how are timeouts handled"


def main():
    parser = measuring.arguments(__doc__)
    parser.add_argument("--corpora", nargs="+", default=["tokio", "redis", "large"])
    parser.add_argument("--runs", type=int, default=3, help="cold starts, of which the median is shown (1 on large)")
    parser.add_argument("--parts", nargs="+", default=["cold", "query", "backfill"])
    args = parser.parse_args()
    if args.semble:
        print(SEMBLE_CAVEAT)
    repos = queries.repos(args.data, args.checkouts)
    for name in args.corpora:
        root = args.checkouts.resolve() / ("" if name == "large" else name)
        chosen = [repo for repo in repos if name in ("large", repo.name)]
        asked = [case.query for repo in chosen for case in queries.cases(args.data / "annotations", repo)]
        asked = asked[::5] if name == "large" else asked * 5
        print(name)
        if "cold" in args.parts:
            cold_start(root, args.semble, 1 if name == "large" else args.runs)
        if "query" in args.parts:
            query_time(root, args.semble, asked)
    if "backfill" in args.parts:
        backfill(args.checkouts / args.corpora[0])


def show(label, ours, theirs=None, unit="s"):
    peer = f"   semble {theirs:8.2f}   ratio {ours / theirs:.2f}" if theirs else ""
    print(f"  {label:36}{ours:8.2f} {unit:3}{peer}", flush=True)


def cold_start(root, semble, runs):
    """Memory is sampled in the same runs. That takes CPU time, which only freshdex, on both cores, would have used."""
    programs = {"freshdex": FRESHDEX} | ({"semble": semble} if semble else {})
    times, memory = {name: [] for name in programs}, {}
    for name in list(programs) * runs:
        with cold():
            with measuring.peak_memory() as memory[name]:
                times[name].append(seconds([programs[name], "search", QUESTION], cwd=root))
            subprocess.run([FRESHDEX, "service", "stop"], capture_output=True)

    theirs = median(times["semble"]) if semble else None
    show("first answer", median(times["freshdex"]), theirs)
    show(f"floor: parsing alone, on {system.cores()} cores", parsing_alone(root) / system.cores(), theirs)
    show("peak memory", memory["freshdex"][0], memory["semble"][0] if semble else None, "MB")


def parsing_alone(root):
    spent = 0.0
    with Index(root) as index:
        files = [each for each in index.files() if each.language and languages.LANGUAGES[each.language].grammar]
    files = [each for each in files if not languages.LANGUAGES[each.language].script_language]
    parsers = {name: Parser(syntax.read(b"", name).tree.language) for name in {each.language for each in files}}
    for each in files:
        data, began = (root / each.path).read_bytes(), time.process_time()
        parsers[each.language].parse(data)
        spent += time.process_time() - began
    return spent


def query_time(root, semble, asked):
    # The two take turns, a few queries each, so that a machine whose speed drifts is the same to both.
    ours, theirs = [], []
    with Index(root) as index, measuring.semble(semble, root) if semble else nullcontext() as peer:
        status = index.index()
        for at in range(0, len(asked), 10):
            some = [QUESTION, *asked[at : at + 10]]  # the first only warms the caches
            time.sleep(0.3)  # semble's threads spin for a while after each turn
            ours += timings(index.search, some)[1:]
            theirs += [each * 1000 for each in peer(some)["times"][1:]] if peer else []
    print(f"  {status.total_files:,} files, {status.indexed_chunks:,} chunks, {len(asked)} queries")
    for share in (0.5, 0.95):
        show(f"query p{share * 100:.0f}", percentile(ours, share), theirs and percentile(theirs, share), "ms")
    embedder = open_embedder(config.load().embedding)
    show("floor: embedding the query", median(timings(embedder.embed_query, asked)), unit="ms")
    with SqliteStore(system.state_dir(), root).snapshot() as snapshot:
        vectors = [embedder.embed_query(QUESTION)] * 50
        space = space_of(embedder, Gate(root))
        scans = timings(lambda vector: snapshot.similarities(space, vector).top(15, None), vectors)
    show("floor: the vector scan alone", median(scans), unit="ms")


def backfill(root):
    with cold(), Index(root) as index:
        index.search(QUESTION)
        began, before = time.perf_counter(), sum(os.times()[:2])
        chunks = index.index().indexed_chunks
        cpu, wall = sum(os.times()[:2]) - before, time.perf_counter() - began
    print(
        f"vectors for {root.name}: {chunks / cpu:.0f} chunks a CPU second, on {cpu / wall:.1f} cores, in {wall:.0f} s"
    )


if __name__ == "__main__":
    main()
