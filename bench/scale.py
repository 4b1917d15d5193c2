"""How time and memory grow: with the corpus, at a million chunks and a million files, and for a new worktree.

    python bench/scale.py DATA CHECKOUTS [--parts growth worktree million] [--files 1000000]

The million files are small functions made of the checkouts' own lines, one chunk each. Their vectors are random,
as only the size of the scan matters here; queries go through the real model.
"""

import random
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import islice
from statistics import median

import measuring
import numpy as np
import psutil
import queries
from measuring import FRESHDEX, cold, peak_memory, percentile, seconds, timings

from freshdex import Client, Index, config
from freshdex.client import Remote
from freshdex.embedding import open_embedder
from freshdex.indexing.backfill import space_of
from freshdex.store.local.store import LocalStore

SEARCH = [FRESHDEX, "search", "--no-service", "how are timeouts handled"]


def growth(checkouts):
    with Index(checkouts) as index:
        files = [each for each in index.files() if each.state == "indexed"]
    for step in (10, 3, 1):
        with cold() as folder:
            for each in files[::step]:
                (folder / "corpus" / each.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(checkouts / each.path, folder / "corpus" / each.path)
            with peak_memory() as peak:
                took = seconds(SEARCH, cwd=folder / "corpus")
        size = sum(each.size for each in files[::step]) / 1e6
        print(f"1/{step} of the corpus: {size:.0f} MB, first answer in {took:.1f} s, peak {peak[0]:.0f} MB", flush=True)


def worktree(checkout):
    firsts, seconds_later = [], []
    for _ in range(3):
        with cold() as folder:
            subprocess.run(
                ["git", "clone", "-q", "--shared", checkout, folder / "main"], check=True, capture_output=True
            )
            subprocess.run(["git", "worktree", "add", "-q", "../new"], cwd=folder / "main", check=True)
            command = [part for part in SEARCH if part != "--no-service"]
            firsts.append(seconds(command, cwd=folder / "main"))
            seconds_later.append(seconds(command, cwd=folder / "new"))
            seconds([FRESHDEX, "service", "stop"])
    first, later = median(firsts), median(seconds_later)
    print(f"{checkout.name}: cold {first:.2f} s, a new worktree {later:.2f} s, ratio {later / first:.2f}", flush=True)


def million(checkouts, count, asked):
    rng = random.Random(0)
    lines = [
        line.strip() for path in sorted(checkouts.rglob("*.py")) for line in path.read_text(errors="ignore").split("\n")
    ]
    lines = [line for line in lines if 20 < len(line) < 100]
    with cold() as folder:
        root = folder / "many"
        for number in range(count):
            if number % 1000 == 0:
                (here := root / f"part{number // 1000}").mkdir(parents=True)
            body = "".join(f"    # {line}\n" for line in rng.sample(lines, 6))
            (here / f"m{number}.py").write_text(f"def job_{number}():\n{body}    pass\n")
        subprocess.run(["git", "init", "-q", root], check=True)
        print(f"{count:,} files: first answer in {seconds(SEARCH, cwd=root):.0f} s", flush=True)
        print(
            subprocess.run([sys.executable, "-c", RESTART, root], capture_output=True, text=True, check=True).stdout,
            end="",
        )

        space, vectors = space_of(open_embedder(config.load().embedding)), np.random.default_rng(0)
        with closing(LocalStore(config.state_dir(), root)) as store:
            owed = store.owed(space)
            while some := list(islice(owed, 20_000)):
                store.save_vectors(space, {each.key: vectors.standard_normal(384, np.float32) for each in some})
        del store, owed
        try:
            client = Client(root)
            status = client.index()
            client.search(asked[0])
            times = timings(client.search, asked)
            service = psutil.Process(Remote(config.load()).health()["pid"])
            held = sum(each.memory_full_info().pss for each in [service, *service.children()]) / 1e6
        finally:
            seconds([FRESHDEX, "service", "stop"])
        print(
            f"{status.indexed_chunks:,} chunks, {status.vector_coverage:.0%} embedded: p50 {median(times):.0f} ms,",
            end=" ",
        )
        print(f"p95 {percentile(times, 0.95):.0f} ms; the service holds {held:.0f} MB")


RESTART = """
import os, sys, time, psutil
os.environ["FRESHDEX_EMBEDDING__PROVIDER"] = "none"  # the scan alone, without loading vectors
from freshdex import Index
index = Index(sys.argv[1])
before, began = psutil.Process().memory_info().rss, time.perf_counter()
assert index.symbol("job_7").fresh
peak = int(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]) * 1024
print(f"restart: checked in {time.perf_counter() - began:.0f} s, with {(peak - before) / 1e6:.0f} MB for the scan")
"""


def main():
    parser = measuring.arguments(__doc__)
    parser.add_argument("--parts", nargs="+", default=["growth", "worktree", "million"])
    parser.add_argument("--files", type=int, default=1_000_000)
    args = parser.parse_args()
    checkouts = args.checkouts.resolve()
    if "growth" in args.parts:
        growth(checkouts)
    for name in ("tokio", "redis") if "worktree" in args.parts else ():
        worktree(checkouts / name)
    if "million" in args.parts:
        repos = queries.repos(args.data, checkouts)
        asked = [case.query for repo in repos for case in queries.cases(args.data / "annotations", repo)]
        million(checkouts, args.files, asked[::3])


if __name__ == "__main__":
    main()
