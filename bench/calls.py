"""The call graph against call sites that compilers resolved: `callers` and `callees`.

python bench/calls.py CHECKOUTS [NAME ...] [--errors]
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import mean

from freshdex import Index

DATA = Path(__file__).with_name("calls")


def arguments(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repository")
    parser.add_argument("names", nargs="*", default=sorted(path.stem for path in DATA.glob("*.json")))
    return parser


def load(name):
    return json.loads((DATA / f"{name}.json").read_text())


def place(target):
    return f"{target['path']}:{target['line']}"


def is_scored(hit, data):
    in_root = data["root"] == "." or hit.path.startswith(f"{data['root']}/")
    return in_root and hit.path.endswith(tuple(data["extensions"]))


def line_of(hit):
    return f"{hit.path}:{hit.start_line}"


def score_callers(index, data, errors):
    counts = Counter()
    for target in data["targets"]:
        real = set(target["calls"])
        hits = [hit for hit in index.callers(place(target)).results if is_scored(hit, data)]
        found = {line_of(hit): hit for hit in hits if line_of(hit) in real or line_of(hit) not in target["unknown"]}
        certain = {line for line, hit in found.items() if hit.certain}
        counts.update(real=len(real), certain=len(certain), certain_right=len(certain & real))
        counts.update(all=len(found), all_right=len(real & found.keys()))

        errors += [f"wrong   {target['name']} {line} {found[line].text.strip()}" for line in sorted(certain - real)]
        errors += [f"missed  {target['name']} {line}" for line in sorted(real - found.keys())]
        for line in sorted(found.keys() - certain):
            label = "unsure " if line in real else "noise  "
            errors.append(f"{label} {target['name']} {line} {found[line].text.strip()} [{found[line].reason}]")
    return figures(counts)


def score_callees(index, data):
    """Asks for the callees of each function that holds a known call, and scores the hits that name a known target."""
    targets = {place(target): target for target in data["targets"]}
    real = {(line, key) for key, target in targets.items() for line in target["calls"]}
    callers, asked = set(), set()
    for line in {line for line, _ in real}:
        for around in index.symbol(line).results:
            callers.add(line_of(around))
            asked.add(line)
    real = {pair for pair in real if pair[0] in asked}

    certain, possible = set(), set()
    for hit in (hit for caller in callers for hit in index.callees(caller).results):
        if hit.target in targets and line_of(hit) not in targets[hit.target]["unknown"]:
            certain.add((line_of(hit), hit.target))
        elif not hit.certain:
            possible.add(line_of(hit))
    found = {pair for pair in real if pair in certain or pair[0] in possible}
    return len(certain & real) / len(certain), len(certain & real) / len(real), len(found) / len(real)


def figures(counts):
    return [counts[f"{kind}_right"] / max(counts[of], 1) for kind in ("certain", "all") for of in (kind, "real")]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--errors", action="store_true", help="list each call that is not certain and right")
    args = parser.parse_args()

    print(f"{'':14}{'callers: certain':>18}{'with possible':>18}{'callees: certain':>18}{'with possible':>18}")
    print(f"{'':14}" + f"{'precision':>10}{'recall':>8}" * 3 + f"{'recall':>18}")
    rows, errors = [], []
    for name in args.names:
        with Index(args.checkouts / name) as index:
            rows.append([*score_callers(index, load(name), errors), *score_callees(index, load(name))])
        show(name, rows[-1])
    show("mean", map(mean, zip(*rows, strict=True)))
    print(*sorted(errors) if args.errors else (), sep="\n")


def show(name, row):
    widths = (10, 8, 10, 8, 10, 8, 18)
    print(f"{name:14}" + "".join(f"{value:{width}.1%}" for value, width in zip(row, widths, strict=True)), flush=True)


if __name__ == "__main__":
    main()
