"""How time and memory grow: with the corpus, at a million chunks and a million files, and for a new worktree.

python bench/scale.py DATA CHECKOUTS [--parts growth worktree chunks files polling]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import measuring
import psutil
import queries
from measuring import FRESHDEX, cold, peak_memory, percentile, seconds, timings

from freshdex import Client, Index
from freshdex.client import Remote
from freshdex.workspace import config
from freshdex.workspace.watching import open_watcher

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


def million_chunks(checkouts, asked, folder):
    """Six copies of the corpus. Equal chunks share a vector in the cache, but each has its own row in the scan."""
    root = folder / "copies"
    for copy in range(6) if not root.exists() else ():
        # Not hard links, which every query would have to poll.
        shutil.copytree(checkouts, root / f"copy{copy}", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    with Index(root) as index:
        status = index.index()
    try:
        client = Client(root)
        client.index()
        client.search(asked[0])
        times = timings(client.search, asked)
        service = psutil.Process(Remote(config.load()).health()["pid"])
        held = sum(each.memory_full_info().pss for each in [service, *service.children()]) / 1e6
    finally:
        seconds([FRESHDEX, "service", "stop"])
    print(f"{status.indexed_chunks:,} chunks, {status.vector_coverage:.0%} embedded:", end=" ")
    print(f"p50 {median(times):.0f} ms, p95 {percentile(times, 0.95):.0f} ms; the service holds {held:.0f} MB")


def million_files(folder):
    root = folder / "many"
    for part in range(1000) if not root.exists() else ():
        (root / f"part{part}").mkdir(parents=True)
        for number in range(1000):
            (root / f"part{part}/m{number}.py").write_text(f"def job_{number}():\n    pass\n")
    subprocess.run(["git", "init", "-q", root], check=True)
    environment = os.environ | {"FRESHDEX_EMBEDDING__PROVIDER": "none"}
    for label in ("first scan", "restart"):
        subprocess.run([sys.executable, "-c", SCAN, root, label], env=environment, check=True)


def polling(folder):
    """What every query pays on macOS and Windows, for 100,000 unchanged files in 5,000 folders."""
    root = (folder / "polled").resolve()
    names = [f"{root}/package{n // 2000}/module{n // 20}/file_{n}.txt" for n in range(100_000)]
    for name in names if not root.exists() else ():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("text\n")
    subprocess.run(["git", "init", "-q", root], check=True)

    def stat_all():
        for name in names:
            os.lstat(name)

    with closing(open_watcher(root, portable=True)) as watcher:
        while watcher.drain():  # until nothing is too recent to trust
            pass
        times = timings(lambda step: step(), [watcher.drain, stat_all] * 7)
    print(f"polling 100,000 files: {median(times[::2]):.0f} ms; floor: lstat alone {median(times[1::2]):.0f} ms")


SCAN = """
import sys, time, psutil
from freshdex import Index
index = Index(sys.argv[1])
before, began = psutil.Process().memory_info().rss, time.perf_counter()
files = index.index().total_files
peak = int(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]) * 1024
print(f"{sys.argv[2]} of {files:,} files: {time.perf_counter() - began:.0f} s, {(peak - before) / 1e6:.0f} MB more")
"""


def main():
    parser = measuring.arguments(__doc__)
    parser.add_argument("--parts", nargs="+", default=["growth", "worktree", "chunks", "files", "polling"])
    parser.add_argument("--keep", type=Path, help="a folder in which the generated corpora are kept for another run")
    args = parser.parse_args()
    checkouts = args.checkouts.resolve()
    if "growth" in args.parts:
        growth(checkouts)
    for name in ("tokio", "redis") if "worktree" in args.parts else ():
        worktree(checkouts / name)
    with tempfile.TemporaryDirectory(dir=checkouts.parent) as scratch:
        if "chunks" in args.parts:
            repos = queries.repos(args.data, checkouts)
            asked = [case.query for repo in repos for case in queries.cases(args.data / "annotations", repo)]
            million_chunks(checkouts, asked[::3], args.keep or Path(scratch))
        if "files" in args.parts:
            million_files(args.keep or Path(scratch))
        if "polling" in args.parts:
            polling(args.keep or Path(scratch))


if __name__ == "__main__":
    main()
