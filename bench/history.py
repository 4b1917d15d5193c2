"""Checks the commits that `history` gives for functions against `git log -L`, and times both kinds of question.

    python bench/history.py CHECKOUT... [--functions N]

A function's lines come from `ast` for Python, and from Ctags for Go and C. `history` itself runs `git log -L`, so this
checks what it adds: the lines that it starts from, and what it does where a function was moved or renamed.
"""

import argparse
import ast
import json
import random
import subprocess
from collections import Counter
from pathlib import Path

from changes import git
from measuring import percentile

from freshdex import Index


def functions(root):
    """Each one's path, the line of its name, and its first and last lines."""
    for path in git(root, "ls-files", "*.py").splitlines():
        for node in ast.walk(ast.parse((root / path).read_bytes())):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                yield path, node.lineno, min(part.lineno for part in (node, *node.decorator_list)), node.end_lineno

    command = ["ctags", "--output-format=json", "--fields=+ne", "-f", "-", "-L", "-"]
    output = subprocess.check_output(command, cwd=root, input=git(root, "ls-files", "*.go", "*.c"), text=True)
    for tag in map(json.loads, output.splitlines()):
        if tag["kind"] in ("func", "function") and "end" in tag:
            type_is_above = tag["path"].endswith(".c") and tag["pattern"].startswith(f"/^{tag['name']}")
            yield tag["path"], tag["line"], tag["line"] - type_is_above, tag["end"]


def score(root, count, verbose):
    outcomes, by_name = Counter(), []
    with Index(root) as index:
        index.wait_for_ready()
        for path, line, first, last in random.Random(0).sample(sorted(functions(root)), count):
            theirs = set(git(root, "log", f"-L{first},{last}:{path}", "-s", "--format=%H").split())
            results = index.history(f"{path}:{line}")
            ours = {hit.commit for hit in results.results}
            by_name.append(results.took_ms)

            # Past a move that git did not follow, the two are about different lines.
            move = next(
                (
                    at
                    for at, hit in enumerate(results.results)
                    if "it from" in (hit.reason or "") or "within" in (hit.reason or "")
                ),
                None,
            )
            agrees_so_far = move is not None and {hit.commit for hit in results.results[: move + 1]} <= theirs
            outcome = (
                "the same"
                if ours == theirs
                else "git's and more"
                if ours > theirs
                else "the same up to a move"
                if agrees_so_far
                else "other"
            )
            outcomes[outcome] += 1
            if verbose and outcome != "the same":
                print(
                    f"  {path}:{line} {outcome}: {len(ours)} against {len(theirs)}",
                    [hit.reason for hit in results.results if hit.reason][:3],
                )

        subjects = git(root, "log", "--no-merges", "-31", "--format=%s").splitlines()
        first_time, *by_words = [index.history(f"why {subject}").took_ms for subject in subjects]

    print(
        f"{root.name}: {count} functions; " + ", ".join(f"{name} {number}" for name, number in outcomes.most_common())
    )
    print(f"  a function: median {percentile(by_name, 0.5):.0f} ms, p95 {percentile(by_name, 0.95):.0f} ms")
    print(f"  words: median {percentile(by_words, 0.5):.0f} ms, p95 {percentile(by_words, 0.95):.0f} ms")
    print(f"  the first question in words: {first_time / 1000:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--functions", type=int, default=60, help="of each checkout, drawn at random")
    parser.add_argument("--verbose", action="store_true", help="print each disagreement")
    args = parser.parse_args()
    for root in args.checkouts:
        score(root.resolve(), args.functions, args.verbose)


if __name__ == "__main__":
    main()
