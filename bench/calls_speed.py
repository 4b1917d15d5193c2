"""The time of `callers` for each target in calls/, and of a first answer with no index. It works on copies.

python bench/calls_speed.py CHECKOUTS [NAME ...] [--earlier FRESHDEX] [--codegraph CODEGRAPH]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import calls
import measuring
from measuring import percentile, timings

from freshdex import Index


def save_and_ask(ask, root, target):
    with (root / target["path"]).open("a") as file:
        file.write("\n")
    ask(calls.place(target))


def queries(root, targets):
    """Each target is asked for once in each column. The first column starts with nothing read."""
    places = list(map(calls.place, targets))
    with Index(root) as index:
        index.wait_for_ready()
        columns = [
            timings(index.callers, places),
            timings(partial(save_and_ask, index.callers, root), targets),
            timings(partial(save_and_ask, lambda place: index.wait_for_ready(), root), targets),
            timings(partial(index.callers, depth=3), places),
        ]
    return "".join(f"{median(times):7.0f}{percentile(times, 0.95):7.0f}" for times in columns)


def first_answers(root, target, args):
    commands = {"now": [sys.executable, "-m", "freshdex", "callers", calls.place(target), "--no-service"]}
    if args.earlier:
        commands["earlier"] = [args.earlier, "refs", target["name"], "--no-service"]
    if args.codegraph:
        commands["codegraph"] = [args.codegraph, "init"]

    times = {label: [] for label in commands}
    for _ in range(args.runs):
        for label, command in commands.items():
            with measuring.cold():
                times[label].append(measuring.seconds(command, cwd=root, stdin=subprocess.DEVNULL))
            shutil.rmtree(root / ".codegraph", ignore_errors=True)
    return ", ".join(f"{label} {median(seconds):.2f} s" for label, seconds in times.items())


def many_uses(scratch):
    (scratch / "log.py").write_text("def log(): ...\n")
    for number in range(100):
        (scratch / f"user{number}.py").write_text("from log import log\n" + "log()\n" * 100)
    with Index(scratch) as index:
        index.wait_for_ready()
        found = index.callers("log")
    return f"{found.total:,} calls of one name: {len(found.results):,} listed in {found.took_ms:.0f} ms"


def main():
    parser = calls.arguments(__doc__)
    parser.add_argument("--earlier", help="the executable of another release, to compare a first answer with")
    parser.add_argument("--runs", type=int, default=3, help="of each first answer; the median is shown")
    parser.add_argument("--codegraph", help="codegraph's executable, likewise")
    args = parser.parse_args()
    os.environ.update(FRESHDEX_EMBEDDING__PROVIDER="none", DO_NOT_TRACK="1", CODEGRAPH_TELEMETRY="0")

    print(f"{'ms':14}" + "".join(f"{title:>14}" for title in ("callers", "after a save", "a save alone", "depth 3")))
    print(f"{'':14}{'    p50    p95' * 4}   first answer")
    for name in args.names:
        targets = calls.load(name)["targets"]
        with measuring.cold() as scratch:
            root = shutil.copytree(args.checkouts / name, scratch / name, symlinks=True)
            first = first_answers(root, targets[0], args)
            print(f"{name:14}{queries(root, targets)}   {first}", flush=True)
    with measuring.cold(), tempfile.TemporaryDirectory() as folder:
        print(many_uses(Path(folder)))


if __name__ == "__main__":
    main()
