"""Breaks functions of a Python project one at a time, and checks that `changes` lists the tests that then fail.

    python bench/affected_tests.py CHECKOUT PACKAGE -- .venv/bin/pytest -q

A function is broken by a `raise` at its start. It is drawn from those that some test calls. Only those tests are run
again, so a function that runs at an import counts for the one test that imported it. The cases of one parametrized
test count as one test.
"""

import argparse
import ast
import json
import os
import random
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from freshdex import Index


def run_tests(root, command, only=None):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "only").write_text(json.dumps(only))
        variables = {"OUTCOMES": f"{folder}/outcomes", "PYTHONPATH": str(Path(__file__).parent.resolve())}
        variables |= {"ONLY": f"{folder}/only"} if only else {"TRACE": "1"}
        files = sorted({test.partition("::")[0] for test in only or ()})
        arguments = [*command, "-p", "called_by_tests", "-p", "no:cacheprovider", "--tb=no", *files]
        subprocess.run(arguments, cwd=root, env=os.environ | variables, capture_output=True)
        outcomes = Path(folder, "outcomes")
        return json.loads(outcomes.read_text()) if outcomes.exists() else None


def functions(root, package, called):
    """Each that a test calls: its path, its node, and those tests."""
    for file in sorted((root / package).rglob("*.py")):
        path = file.relative_to(root).as_posix()
        for node in ast.walk(ast.parse(file.read_bytes())) if "test" not in path else ():
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.body[0].lineno > node.lineno:
                first = min(part.lineno for part in (node, *node.decorator_list))
                if tests := called.get(f"{path}:{first}"):
                    yield path, node, tests


@contextmanager
def broken(file, function):
    original, first = file.read_bytes(), function.body[0]
    lines = original.split(b"\n")
    line = min(part.lineno for part in (first, *getattr(first, "decorator_list", ())))
    lines.insert(line - 1, b" " * first.col_offset + b"raise RuntimeError")
    try:
        file.write_bytes(b"\n".join(lines))
        yield
    finally:
        file.write_bytes(original)


def listed_tests(results, suite):
    hits = [hit for hit in results.results if hit.kind == "test"]
    whole_files = {hit.path for hit in hits if not hit.symbol}
    named = {f"{hit.path}::{hit.symbol.replace('.', '::')}" for hit in hits if hit.symbol}
    return {test for test in suite if test in named or test.partition("::")[0] in whole_files}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("package", help="the folder whose functions are broken")
    parser.add_argument("--mutations", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("command", nargs="+", help="runs pytest in the project's environment")
    args = parser.parse_args()

    root = args.checkout.resolve()
    clean = run_tests(root, args.command)
    candidates = list(functions(root, args.package, clean["called"]))
    random.Random(args.seed).shuffle(candidates)

    rows = []
    with Index(root) as index:
        for path, function, callers in candidates:
            with broken(root / path, function):
                outcomes, results = run_tests(root, args.command, callers), index.changes()
            if not (failed := set(outcomes["failed"] if outcomes else ()) - set(clean["failed"])):
                continue
            listed = listed_tests(results, clean["ran"])
            rows.append((len(failed), len(failed & listed), len(listed)))
            print(f"{path}:{function.lineno} {function.name}: %d fail, of which %d are among the %d listed" % rows[-1])
            if len(rows) == args.mutations:
                break

    failed, found, listed = zip(*rows, strict=True)
    print(f"{len(rows)} mutations. Failing tests that are listed: {sum(found) / sum(failed):.1%} of {sum(failed):,}")
    print(f"  for the mean mutation {mean(hit / all for hit, all in zip(found, failed, strict=True)):.1%}")
    print(f"  tests listed: median {median(listed):g}, mean {mean(listed):.0f}, of {len(clean['ran']):,} in the suite")


if __name__ == "__main__":
    main()
