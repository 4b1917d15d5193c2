"""Prints functions of 10 to 70 lines, drawn at random from a checkout's program, for a model to write queries about.

python bench/draw_functions.py CHECKOUT COUNT [--under FOLDER] [--skip N]
"""

import argparse
import random
import subprocess
from pathlib import Path

from freshdex import languages
from freshdex.languages.names import is_test
from freshdex.parsing.parse import parse


def functions(checkout, folder):
    listed = subprocess.run(["git", "-C", checkout, "ls-files", "-z", folder], capture_output=True, check=True)
    for path in listed.stdout.decode().split("\0"):
        language = languages.language_of(path)
        if not (languages.has_grammar(language) and languages.kind_of(path, language) == "code"):
            continue
        if (checkout / path).is_file() and (result := parse(path, (checkout / path).read_bytes())):
            lines = result[1].text.decode().split("\n")
            for symbol in result[1].facts.symbols:
                sized = 10 <= symbol.end_line - symbol.start_line + 1 <= 70
                if sized and symbol.kind in ("function", "method") and not is_test(symbol.qualified):
                    yield path, symbol, "\n".join(lines[symbol.start_line - 1 : symbol.end_line])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--under", default=".", metavar="FOLDER")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="continue a draw after its first N")
    args = parser.parse_args()

    drawn = list(functions(args.checkout, args.under))
    random.Random(1).shuffle(drawn)
    for path, symbol, text in drawn[args.skip : args.skip + args.count]:
        print(f"=== {path} {symbol.start_line} {symbol.end_line} {symbol.qualified}\n{text}\n")


if __name__ == "__main__":
    main()
