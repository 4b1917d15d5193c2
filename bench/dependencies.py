"""Checks `symbol --deps` in real installs, and times its first answer.

    python bench/dependencies.py PROJECT...

For Python, the environment's own interpreter says where each name that the project imports is defined. For the others,
the package manager says where each direct dependency is (npm, pnpm, `go list`, `cargo metadata`), and Ctags where the
functions and types in it are. Such a name is asked for with its package, as in `serde::Serializer`.
"""

import argparse
import ast
import json
import random
import subprocess
from pathlib import Path

from changes import git
from measuring import cold

from freshdex import Index

NAMES = 40
WHERE_DEFINED = """
import importlib, inspect, json, sys
for module, name in json.load(sys.stdin):
    try:
        value = inspect.unwrap(getattr(importlib.import_module(module), name))
        lines, first = inspect.getsourcelines(value)
        line = next(at for at, text in enumerate(lines, first) if text.lstrip().startswith(("def ", "class ", "async")))
    except Exception:
        continue
    if value.__name__ == name and "site-packages" in inspect.getfile(value):
        print(json.dumps([name, inspect.getfile(value), line]))
"""


def run(root, *command, given=None):
    return subprocess.run(command, cwd=root, input=given, capture_output=True, text=True).stdout


def by_interpreter(root):
    nodes = (
        node
        for path in git(root, "ls-files", "*.py").splitlines()
        for node in ast.walk(ast.parse((root / path).read_bytes()))
    )
    imports = {
        (node.module, one.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom) and not node.level
        for one in node.names
    }
    output = run(root, ".venv/bin/python", "-c", WHERE_DEFINED, given=json.dumps(sorted(imports)))
    return [tuple(json.loads(line)) for line in output.splitlines()]


def direct_dependencies(root):
    """What qualifies a name of each, its folder, and the languages of its source."""
    if (root / "go.mod").exists():
        listed = run(root, "go", "list", "-m", "-f", "{{if not (or .Main .Indirect)}}{{.Path}} {{.Dir}}{{end}}", "all")
        return [(f"{line.split()[0]}.", line.split()[1], "Go") for line in listed.splitlines() if line.split()[1:]]
    if (root / "Cargo.lock").exists():
        crates = json.loads(run(root, "cargo", "metadata", "--offline", "--format-version=1"))["packages"]
        return [
            (f"{one['name'].replace('-', '_')}::", Path(one["manifest_path"]).parent, "Rust")
            for one in crates
            if one["source"]
        ]
    manager = "pnpm" if (root / "pnpm-lock.yaml").exists() else "npm"
    tree = json.loads(run(root, manager, "ls", "--json", "--long", "--depth=0"))
    packages = (tree[0] if manager == "pnpm" else tree)["dependencies"]
    return [(f"{name}.", one["path"], "JavaScript") for name, one in packages.items()]


def by_ctags(root):
    found = []
    for qualifier, folder, language in direct_dependencies(root):
        options = ("--output-format=json", "--fields=+n", f"--languages={language}", "--exclude=node_modules")
        for tag in map(
            json.loads, run(folder, "ctags", "-R", *options, "--exclude=*.min.js", "-f", "-").split("\n")[:-1]
        ):
            is_declared = any(
                f"{word} {tag['name']}" in str(tag.get("pattern"))
                for word in ("function", "func", "fn", "struct", "type", "trait")
            )
            if is_declared and (language == "Go" or "scope" not in tag) and len(tag["name"]) > 3:
                found.append((qualifier + tag["name"], Path(folder, tag["path"]), tag["line"]))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("projects", type=Path, nargs="+", help="each with its dependencies installed")
    for root in map(Path.resolve, parser.parse_args().projects):
        definitions = by_interpreter(root) if (root / ".venv").exists() else by_ctags(root)
        sample, right, times = random.Random(0).sample(definitions, min(NAMES, len(definitions))), 0, []
        with cold(), Index(root) as index:
            index.wait_for_ready()
            for asked, file, line in sample:
                results = index.symbol(asked, deps=True)
                places = [(Path(hit.root, hit.path), hit.start_line) for hit in results.results if hit.package]
                times.append(results.took_ms)
                right += (is_right := (Path(file).resolve(), line) in places)
                if not is_right:
                    print(f"  {asked}: not {file}:{line}, among {len(places)}")
            missing = index.symbol("NoPackageHasThisName", deps=True).took_ms
        print(
            f"{root.name}: {right} of {len(sample)} right; first {times[0]:.0f} ms, slowest {max(times):.0f} ms", end=""
        )
        print(f"; a name that no package has, {missing:.0f} ms")


if __name__ == "__main__":
    main()
