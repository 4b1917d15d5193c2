"""grep against ripgrep, with seeded random flags and patterns, both by the command line.

python bench/grep_flags.py CHECKOUT... [--rounds N] [--seed N]

The patterns are made from each checkout's own lines. Files are left out if freshdex skips them or reads them otherwise:
notebooks, and those with a byte order mark, a carriage return or bytes that are not UTF-8.
"""

import argparse
import json
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

FRESHDEX = [sys.executable, "-m", "freshdex"]
RIPGREP = ["rg", "--no-config", "--no-ignore", "--hidden", "--glob=!.git/", "--no-heading", "-nH", "--null"]
CLASSES = [r"\w", r"\w+", r"\d", r"\s*", r"\S+", r"\W", ".", ".*", "[a-z]+", r"[^\w\s]"]
MAX_LINES = 20_000  # an answer this large is counted with -c


def plain_files(root):
    """The text of each file that both read alike."""
    listed = subprocess.run([*FRESHDEX, "files"], cwd=root, capture_output=True, text=True, check=True).stdout
    texts = {}
    for path in listed.splitlines():
        if (root / path).is_file() and not path.endswith(".ipynb"):
            text = (root / path).read_bytes().decode(errors="replace")
            texts |= {} if re.search("[\r\0\ufeff\ufffd]", text) else {path: text}
    return texts


def random_pattern(chance, line, is_fixed):
    tokens = re.findall(r"\w+|\s+|.", line)
    start = chance.randrange(len(tokens))
    tokens = tokens[start : start + chance.randint(1, 4)]
    if is_fixed:
        return "".join(tokens)

    parts = [
        chance.choice(CLASSES) if chance.random() < 0.25 else re.sub(r"([][\\.^$*+?(){}|])", r"\\\1", token)
        for token in tokens
    ]
    return chance.choice(["", "", "", r"\b", "^", r"^\s*"]) + "".join(parts) + chance.choice(["", "", "", r"\b", "$"])


def random_command(chance, texts, lines):
    """The words for freshdex, and those for ripgrep, which lacks some of grep's flags."""
    flags = [*chance.sample(["-F", "-w", "-x", "-v", "", "", ""], 2), chance.choice(["-i", "-S", "", ""])]
    if {"-w", "-x"} <= set(flags):  # in ripgrep the last one wins, and in grep -x
        flags.remove("-w")
    shapes = ["", "", "-c", "-l", "-m2", "-A1", "-B2", "-C1", *([] if "-v" in flags else ["-o"])]
    flags = list(filter(None, [*flags, chance.choice(shapes)]))
    for _ in range(chance.choice([1, 1, 1, 2])):
        flags += ["-e", random_pattern(chance, chance.choice(chance.choice(lines)), "-F" in flags)]

    path = Path(chance.choice(list(texts)))
    ours, theirs = chance.choice(
        [
            ([], []),
            (["-rn"], []),
            ([f"--include=*{path.suffix}"], [f"--glob=*{path.suffix}"]),
            ([f"--exclude=*{path.suffix or '.md'}"], [f"--glob=!*{path.suffix or '.md'}"]),
            ([f"--exclude-dir={path.parent.name or 'docs'}"], [f"--glob=!{path.parent.name or 'docs'}/"]),
            (["-t", "py"], ["--glob=*.{py,pyi}"]),
        ]
    )
    return flags + ours, flags + theirs


def our_answer(root, words):
    done = subprocess.run([*FRESHDEX, "grep", "--json", *words], cwd=root, capture_output=True, text=True)
    assert done.returncode < 2, done.stdout + done.stderr
    hits = json.loads(done.stdout)["results"]
    if "-l" in words or "-c" in words:
        return [(hit["path"], "" if "-l" in words else str(hit["count"])) for hit in hits]

    matching = [(hit["path"], f"{hit['start_line']}:{hit['text']}") for hit in hits]
    context = {
        (hit["path"], number, line)
        for hit in hits
        for first, part in ((hit["start_line"] - len(hit.get("before", ())), "before"), (hit["end_line"] + 1, "after"))
        for number, line in enumerate(hit.get(part, ()), first)
    }
    numbers = {(hit["path"], hit["start_line"]) for hit in hits}
    return matching + [(path, f"{number}-{line}") for path, number, line in context if (path, number) not in numbers]


def their_answer(root, words):
    output = subprocess.run([*RIPGREP, *words, "."], cwd=root, capture_output=True).stdout.decode(errors="replace")
    rows = [f"{path}\0" for path in output.split("\0")[:-1]] if "-l" in words else output.split("\n")
    pairs = [tuple(row.removeprefix("./").split("\0", 1)) for row in rows if "\0" in row]
    # With -o, ripgrep prints an empty match as an empty line, and grep and freshdex do not.
    return [(path, rest) for path, rest in pairs if "-o" not in words or not re.fullmatch(r"\d+:", rest)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    for root in args.checkouts:
        chance, texts = random.Random(args.seed), plain_files(root)
        lines = [line for text in texts.values() for line in text.split("\n") if 0 < len(line) < 300]
        pools = [lines, lines, [line for line in lines if not line.isascii()] or lines]
        agreed = matched = 0
        for _ in range(args.rounds):
            ours, theirs = random_command(chance, texts, pools)
            if len(their_answer(root, theirs)) > MAX_LINES:
                ours, theirs = ([word for word in words if word != "-o"] + ["-c"] for words in (ours, theirs))
            found, wanted = (
                sorted(row for row in answer if row[0] in texts)
                for answer in (our_answer(root, ours), their_answer(root, theirs))
            )
            agreed, matched = agreed + (found == wanted), matched + bool(wanted)
            if found != wanted:
                print(
                    f"  {shlex.join(ours)}: {len(found)} rows for {len(wanted)}: {sorted(set(found) ^ set(wanted))[:2]}"
                )
        print(f"{root.name}: {agreed} of {args.rounds} commands agree with ripgrep; {matched} found something")


if __name__ == "__main__":
    main()
