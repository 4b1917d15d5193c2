"""How many of a file's other definitions outlive a syntax error in one function.

python bench/damage.py CHECKOUT... [--files N] [--misses]
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

import outlines

from freshdex import languages
from freshdex.languages import marks
from freshdex.parsing import syntax

# What to look for in the function's code, and what to write in its place.
DAMAGE = {
    "a closing bracket is lost": (rb"[)}\]]", b""),
    "an opening bracket is lost": (rb"[({\[]", b""),
    "unknown syntax": (rb"(?<=\w) (?=[\w=])", b" @@ ?: => "),
    "a string is left open": (rb"(?<=\w) (?=[\w=])", b' "'),
}


def damaged(source, found, pattern, replacement, chance):
    """The source with one error, and the definitions that neither hold it nor are inside one that does."""
    starts = [0, *(line.end() for line in re.finditer(rb"\n", source)), len(source)]
    function = chance.choice([symbol for symbol in found.symbols if symbol.kind in ("function", "method")])
    first, last = function.start_line, function.end_line
    places = list(re.compile(pattern).finditer(marks.masked(source, found.marks), starts[first - 1], starts[last]))
    if not places:
        return source, set()

    place = chance.choice(places)
    for outer in found.symbols:
        if outer.kind in ("function", "method") and outer.start_line <= first and last <= outer.end_line:
            first, last = outer.start_line, outer.end_line
    others = {key(symbol) for symbol in found.symbols if symbol.end_line < first or last < symbol.start_line}
    return source[: place.start()] + replacement + source[place.end() :], others


def key(symbol):
    return symbol.qualified, symbol.start_line


def sound_files(root, limit):
    """By language, some of the files that have a function and no error."""
    names = sorted(outlines.tracked(root))
    random.Random(0).shuffle(names)
    files = defaultdict(list)
    for name in names:
        language = languages.language_of(name)
        if languages.has_grammar(language) and len(files[language]) < limit:
            source = outlines.read(root / name)
            found = syntax.read(source, language)
            if not found.errors and any(symbol.kind in ("function", "method") for symbol in found.symbols):
                files[language].append((name, source, found))
    return files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--files", type=int, default=60, help="of each checkout's main language")
    parser.add_argument("--misses", action="store_true", help="list each error that cost another definition")
    args = parser.parse_args()

    print("| repository | language | " + " | ".join(DAMAGE) + " |\n|---|---|" + "--:|" * len(DAMAGE))
    for root in args.checkouts:
        language, files = max(sound_files(root, args.files).items(), key=lambda pair: len(pair[1]))
        chance, kept, wanted = random.Random(1), Counter(), Counter()
        for name, source, found in files:
            for kind, (pattern, replacement) in DAMAGE.items():
                text, others = damaged(source, found, pattern, replacement, chance)
                lost = others - set(map(key, syntax.read(text, language).symbols))
                wanted[kind] += len(others)
                kept[kind] += len(others) - len(lost)
                if lost and args.misses:
                    line = next(
                        n
                        for n, (a, b) in enumerate(zip(source.split(b"\n"), text.split(b"\n"), strict=True), 1)
                        if a != b
                    )
                    print(f"{name}:{line}: {kind}: {len(lost)} of {len(others)}")
        print(
            f"| {root.name} | {language} | " + " | ".join(f"{kept[kind] / wanted[kind]:.1%}" for kind in DAMAGE) + " |"
        )


if __name__ == "__main__":
    main()
