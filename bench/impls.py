"""`impls` against Python's `ast`, and against javac, which must be installed.

python bench/impls.py CHECKOUTS [NAME ...] [--errors]
"""

import ast
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import calls

from freshdex import Index


def python_pairs(root):
    """Each base with a direct subclass, as places. `ast` binds no names, so only a name that one class has counts."""
    classes = defaultdict(list)
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                classes[node.name].append((f"{path.relative_to(root)}:{node.lineno}", node))

    for heir, node in (found for same in classes.values() for found in same):
        for written in node.bases:
            name = ast.unparse(written).partition("[")[0].rpartition(".")[2]
            if len(bases := classes.get(name, ())) == 1 and bases[0][0] != heir:
                yield bases[0][0], heir


def java_pairs(root):
    """Likewise, and each method with its nearest overrides."""
    command = ["java", Path(__file__).with_name("Subtypes.java"), root]
    return map(str.split, subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines())


def is_anonymous(hit):
    """javac's list leaves out anonymous classes, but not their methods."""
    return hit.language == "java" and hit.kind == "class" and not re.search(r"\b(class|record) \w", hit.text)


def main():
    parser = calls.arguments(__doc__)
    parser.add_argument("--errors", action="store_true", help="list each pair that differs")
    parser.set_defaults(names=["flask", "healthchecks", "gson"])
    args = parser.parse_args()

    for name in args.names:
        root = args.checkouts / name
        real = set(map(tuple, java_pairs(root) if any(root.rglob("*.java")) else python_pairs(root)))
        with Index(root) as index:
            found = {
                (base, calls.line_of(hit))
                for base in {base for base, _ in real}
                for hit in index.impls(base).results
                if hit.certain and not is_anonymous(hit)
            }
        right = len(real & found)
        print(f"{name:18}{len(real):6,} pairs, precision {right / len(found):.1%}, recall {right / len(real):.1%}")
        for pair in sorted(real ^ found) if args.errors else ():
            print("  missed" if pair in real else "  wrong ", *pair)


if __name__ == "__main__":
    main()
