"""Checks the definitions that `changes` lists for real commits, against `ast` for Python and Ctags for Go and C.

    python bench/changes.py CHECKOUT... [--commits N]

The reference reads both sides of each commit. For Python it has functions, classes and assignments at the top level;
for Go and C, functions. A definition is changed if its code differs without comments, docstrings and white space. One
that is the same in another file has only moved. Names that the reference has on neither side are not scored.
"""

import argparse
import ast
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from measuring import percentile

from freshdex import Index

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`|\w+|[^\s,])""", re.DOTALL)


def git(root, *args):
    return subprocess.run(["git", "-C", root, *args], capture_output=True).stdout.decode(errors="replace")


class OwnCode(ast.NodeTransformer):
    def __init__(self, top):
        self.top, self.inner = top, []

    def visit(self, node):
        if isinstance(node, SCOPES) and node is not self.top:
            self.inner.append(node)
            return None
        is_docstring = isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)
        return None if is_docstring else self.generic_visit(node)


def by_ast(text, node=None):
    node = node or ast.parse(text)
    own = OwnCode(node)
    own.visit(node)
    if isinstance(node, SCOPES):
        yield node.name, ast.dump(node)
    for statement in node.body if isinstance(node, ast.Module) else ():
        for target in getattr(statement, "targets", [statement.target] if isinstance(statement, ast.AnnAssign) else []):
            yield from [(target.id, ast.dump(statement))] if isinstance(target, ast.Name) else []
    for inner in own.inner:
        yield from (
            (f"{node.name}.{name}" if isinstance(node, SCOPES) else name, code) for name, code in by_ast("", inner)
        )


def by_ctags(text, suffix):
    with tempfile.NamedTemporaryFile("w", suffix=suffix) as file:
        file.write(text)
        file.flush()
        output = subprocess.check_output(["ctags", "--output-format=json", "--fields=+ne", "-f", "-", file.name])
    lines = text.split("\n")
    for tag in map(json.loads, output.splitlines()):
        if tag["kind"] in ("func", "function") and "end" in tag:
            first = tag["line"] - (
                suffix == ".c" and lines[tag["line"] - 1].startswith(tag["name"])
            )  # its type is above
            owner = tag.get("scope", "").partition(".")[2]
            code = [token for token in TOKEN.findall("\n".join(lines[first - 1 : tag["end"]])) if token]
            yield f"{owner}.{tag['name']}" if owner else tag["name"], " ".join(code)


def definitions(root, revision, paths):
    found = defaultdict(list)
    for path in paths:
        text = git(root, "show", f"{revision}:{path}")
        for name, code in by_ast(text) if path.endswith(".py") else by_ctags(text, Path(path).suffix):
            found[name].append((path, code))
    return found


def expected(old, new):
    for name in old.keys() | new.keys():
        before, after = (Counter(code for _, code in side.get(name, ())) for side in (old, new))
        if before == after:
            continue
        old_paths = {path for path, code in old.get(name, ()) if (before - after)[code]}
        new_paths = {path for path, code in new.get(name, ()) if (after - before)[code]}
        had, has = ({path for path, _ in side.get(name, ())} for side in (old, new))
        has_moved = len(old_paths - has) == len(new_paths - had) == 1
        if old_paths & new_paths or has_moved:
            yield "changed", name
        if not has_moved:
            yield from [("removed", name)] if old_paths - new_paths else []
            yield from [("added", name)] if new_paths - old_paths else []


def score(root, commits, verbose):
    suffix = Counter(re.findall(r"(?m)\.(?:py|go|c)$", git(root, "ls-files"))).most_common(1)[0][0]
    both = only_ours = only_theirs = 0
    times = []
    with Index(root) as index:
        index.changes()
        for commit in git(root, "rev-list", "--no-merges", f"-{commits}", "HEAD", "--", f"*{suffix}").split():
            paths = git(root, "diff-tree", "-r", "--name-only", f"{commit}^", commit, "--", f"*{suffix}").splitlines()
            old, new = definitions(root, f"{commit}^", paths), definitions(root, commit, paths)
            results = index.changes(commit)
            times.append(results.took_ms)

            known, theirs = old.keys() | new.keys(), set(expected(old, new))
            hits = [hit for hit in results.results if hit.kind not in ("caller", "test") and hit.path.endswith(suffix)]
            ours = {(hit.kind, hit.symbol) for hit in hits if hit.symbol in known}
            both, only_ours, only_theirs = (
                both + len(ours & theirs),
                only_ours + len(ours - theirs),
                only_theirs + len(theirs - ours),
            )
            if verbose and ours != theirs:
                print(f"  {commit[:10]} only ours: {sorted(ours - theirs)}; missed: {sorted(theirs - ours)}")

    print(
        f"{root.name} ({suffix}): {len(times)} commits, {both + only_theirs:,} definitions; "
        f"precision {both / (both + only_ours):.1%}, recall {both / (both + only_theirs):.1%}; "
        f"median {percentile(times, 0.5):.0f} ms, p95 {percentile(times, 0.95):.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=100, help="of each checkout, the newest")
    parser.add_argument("--verbose", action="store_true", help="print each disagreement")
    args = parser.parse_args()
    for root in args.checkouts:
        score(root.resolve(), args.commits, args.verbose)


if __name__ == "__main__":
    main()
