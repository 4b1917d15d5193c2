"""Checks `grep --structural` against ast-grep's own command.

    python bench/structural.py CHECKOUTS [--ast-grep PATH]

ast-grep reads a lone call in Go as a conversion, and in C as a declaration, so it matches no call. freshdex reads it as
a call. For those patterns ast-grep is given the context that its own manual advises. Ruby is compared in .rb files, as
ast-grep does not take Rakefiles and scripts for Ruby.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

from freshdex import Index

CONTEXTS = {"go": "func _() { %s }", "c": "void _() { %s; }"}
GLOBS = {"ruby": "*.rb"}
PATTERNS = {
    ("healthchecks", "python"): (
        "render($REQUEST, $TEMPLATE, $CTX)",
        "$A.objects.filter($$$).count()",
        "if not $X: return $Y",
        "raise $E($$$)",
        "[$X for $X in $Y if $C]",
        "$A += $B",
    ),
    ("miniflux", "go"): ("fmt.Errorf($M, $$$REST)", "if err != nil { return nil, err }", "defer $F.Close()"),
    ("excalidraw", "tsx"): ("useEffect($F, [])", "<div className={$C}>$$$</div>", "$A?.$B ?? $C"),
    ("excalidraw", "typescript"): ("Math.max($A, $B)", "const $A = await $B", "$A as $T"),
    ("alacritty", "rust"): ("$A.unwrap()", "if let Some($X) = $Y { $$$ }"),
    ("lobsters", "ruby"): ("$A.where($$$)", "return $X if $C"),
    ("tmux", "c"): ("xcalloc(1, $SIZE)",),
}


def theirs(executable, root, language, pattern):
    in_context = language in CONTEXTS and pattern.endswith(")") and " " not in pattern.partition("(")[0]
    rule = ["-p", CONTEXTS[language] % pattern, "--selector", "call_expression"] if in_context else ["-p", pattern]
    command = [executable, "run", *rule, "-l", language, "--json=stream", "--no-ignore", "hidden", "."]
    matches = map(json.loads, subprocess.run(command, cwd=root, capture_output=True).stdout.splitlines())
    return sorted((one["file"], one["range"]["start"]["line"] + 1, one["text"]) for one in matches)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each repository")
    parser.add_argument("--ast-grep", default="ast-grep")
    args = parser.parse_args()

    for (name, language), patterns in PATTERNS.items():
        with Index(args.checkouts / name) as index:
            index.wait_for_ready()
            for pattern in patterns:
                began = time.perf_counter()
                expected = theirs(args.ast_grep, args.checkouts / name, language, pattern)
                their_ms = (time.perf_counter() - began) * 1000
                results = index.grep(
                    pattern, structural=True, only_matching=True, languages=language, globs=GLOBS.get(language)
                )
                ours = sorted(
                    (one.path, one.start_line, one.text) for one in results.results if one.language == language
                )
                verdict = "same" if ours == expected else f"DIFFERENT from {len(expected)}"
                print(
                    f"{name} {pattern}: {len(ours)} matches, {verdict}; {results.took_ms:.0f} ms against {their_ms:.0f}"
                )


if __name__ == "__main__":
    main()
