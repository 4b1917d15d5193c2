"""grep against git grep and ripgrep, and the time of symbol, outline and refs.

python bench/navigation.py DATA CHECKOUTS
"""

import os
import subprocess
import sys
from statistics import median
from unittest import mock

import measuring
from measuring import FRESHDEX, percentile, timings

from freshdex import Index, render
from freshdex.api.operations import Grep
from freshdex.api.query import Query

# Each means the same in RE2 and in git's extended syntax. The flags are shared too.
PATTERNS = [
    *(
        "TODO",
        "timeout",
        "^import ",
        "^#include <",
        "return (None|NULL|Ok)",
        r"[0-9]{6,}",
        r"https?://[a-z.]+",
        "assert.*==",
    ),
    *(
        r"^\s*(pub )?(fn|def|void) [a-z_]+\(",
        "[A-Z]{3,}_[A-Z]{3,}",
        r"\(\)\.[a-z]+\(\)",
        " +$",
        "^.{140,}$",
        "[Ee]rror:",
    ),
    *(r"\bself\b.*\bself\b", "(get|set)_[a-z]+", "0x[0-9a-f]+", r"\[[a-z]\]", "Copyright.*20[0-9]+", "(ab|ba){2}|zz"),
    *(
        "-i deprecated",
        "-i un(safe|lock)",
        "-i ^note",
        "-w len",
        "-w (key|value)",
        "-w id",
        "-F (*",
        "-F [0]",
        "-F ...",
        "-F ->",
    ),
]
FLAGS = {"-i": "ignore_case", "-w": "word", "-F": "fixed"}
TIMED = [
    "TODO",
    "MissedTickBehavior",
    "-i deprecated",
    r"fn [a-z_]+_timeout\(",
    "-w nonce",
    r"[A-Z]{3,}_TIMEOUT",
    "-F [0][0]",
]


def split(pattern):
    flag, _, rest = pattern.partition(" ")
    return ([flag], {FLAGS[flag]: True}, rest) if flag in FLAGS else ([], {}, pattern)


def agreement(root):
    wrong, ratios = [], []
    with Index(root) as index:
        indexed = {each.path for each in index.files() if each.state == "indexed"}
        for pattern in PATTERNS:
            flags, options, text = split(pattern)
            command = ["git", "grep", "-naz", "-E", *flags, "-e", text]
            rows = [
                line.split(b"\0", 2)
                for line in subprocess.run(command, cwd=root, capture_output=True).stdout.split(b"\n")[:-1]
            ]
            rows = [row for row in rows if os.fsdecode(row[0]) in indexed]
            found = index.grep(text, **options)
            if differing := {(os.fsdecode(path), int(line)) for path, line, _ in rows} ^ {
                (hit.path, hit.start_line) for hit in found.results
            }:
                wrong.append(f"{pattern!r} differs in {len(differing)} lines, such as {min(differing)}")
            if rows:
                shown = render.answer(Query(Grep(text, **options)), found, budget=1 << 30, base=str(root))
                ratios.append(len(shown.encode(errors="replace")) / sum(len(b":".join(row)) + 1 for row in rows))
    print(f"{root.name}: {len(PATTERNS) - len(wrong)} of {len(PATTERNS)} patterns agree with git grep;", end=" ")
    print(f"answer size {median(ratios):.2f} times git's in the median, {max(ratios):.2f} at most", *wrong, sep="\n  ")


def against_ripgrep(root):
    """Both by the command line, into a pipe, and by turns."""

    def run(command):
        return subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True).stdout

    ratios = []
    with mock.patch.dict(os.environ, FRESHDEX_EMBEDDING__PROVIDER="none"):  # so that no vectors are being made
        for pattern in TIMED:
            flags, _, text = split(pattern)
            command = [FRESHDEX, "grep", *flags, "-e", text]
            lines = run(command).count(b"\n")
            times = timings(run, [command, ["rg", "-n", "--hidden", "-g", "!.git", *flags, "-e", text, "."]] * 7)
            ours, theirs = median(times[::2]), median(times[1::2])
            ratios.append(ours / theirs)
            print(f"  {pattern:26}{lines:7,} lines {ours:6.0f} ms   ripgrep {theirs:4.0f} ms   ratio {ratios[-1]:.2f}")
        run([FRESHDEX, "service", "stop"])
    floor = median(timings(run, [[sys.executable, "-c", "import re"]] * 7))
    print(f"  the median ratio is {median(ratios):.2f}; floor: starting Python takes {floor:.0f} ms")


def navigation(root):
    with Index(root) as index:
        outline = index.outline("src").results
        names = [hit.symbol for hit in outline if hit.kind == "function"][::40]
        files = [hit.path for hit in outline if hit.kind == "file" and hit.language == "c"]
        common = [
            name
            for name in {hit.symbol for hit in outline[::5] if hit.kind == "function"}
            if 70 <= index.refs(name).total <= 150
        ]
        for label, work, items in (
            ("symbol", index.symbol, names),
            ("symbol, misspelt", index.symbol, [name + "x" for name in names]),
            ("outline of a file", index.outline, files),
            ("refs, 70 to 150 uses", index.refs, common),
        ):
            times = timings(work, items)
            print(f"  {label:22} p50 {median(times):5.1f} ms, p95 {percentile(times, 0.95):5.1f} ms (n={len(times)})")


def main():
    args = measuring.arguments(__doc__).parse_args()
    for name in ("flask", "tokio", "redis"):
        agreement(args.checkouts / name)
    print("redis")
    navigation(args.checkouts / "redis")
    print("grep, over all checkouts")
    against_ripgrep(args.checkouts)


if __name__ == "__main__":
    main()
