"""Measures the text that `find_code` gives an agent: its size, and whether the right function is in it.

    python bench/answers.py CHECKOUTS

A function is whole if each of its lines that is not blank is printed, and named if the answer has its name and its
file's path. The questions are the behaviour set, without hints and with them. The script uses only the MCP command, so
it can measure another release too.
"""

import argparse
import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import queries
from measuring import FRESHDEX

from freshdex import Client


def find_code(relay, **arguments):
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "find_code", "arguments": arguments},
    }
    print(json.dumps(request), file=relay.stdin, flush=True)
    return json.loads(relay.stdout.readline())["result"]["content"][0]["text"]


def printed(answer):
    """By path: the numbers of the lines that are shown, and all the text under it."""
    numbers, texts, path = defaultdict(set), defaultdict(str), ""
    for line in answer.split("\n"):
        if shown := re.match(r" *(\d+):", line):
            numbers[path].add(int(shown[1]))
        elif heading := re.match(r"(\S+):\d+", line):
            path = heading[1]
        texts[path] += f"{line}\n"
        for name, other in re.findall(r"(\S+) \((\S+):\d+\)", line):  # a caller or a callee
            texts[other] += f"{name}\n"
    return numbers, texts


def score(client, root, case, answer):
    numbers, texts = printed(answer)
    is_whole = is_named = False
    for label in case.labels:
        symbols = [hit for hit in client.outline(label.path).results if hit.symbol]
        symbol = min(
            symbols, key=lambda hit: abs(hit.start_line - label.start_line) + abs(hit.end_line - label.end_line)
        )
        lines = (root / label.path).read_text(errors="replace").split("\n")
        wanted = {number for number in range(symbol.start_line, symbol.end_line + 1) if lines[number - 1].strip()}
        is_whole |= wanted <= numbers[label.path]
        is_named |= bool(re.search(rf"(?<!\w){re.escape(symbol.symbol.rpartition('.')[2])}(?!\w)", texts[label.path]))
    return len(answer.encode()), is_whole, is_named


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path, help="a folder with one checkout for each application")
    rows = defaultdict(list)
    for repo in queries.repos(queries.APPS, parser.parse_args().checkouts):
        client, pipes = Client(repo.checkout), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client.index()
        with subprocess.Popen([FRESHDEX, "mcp"], cwd=repo.checkout, **pipes) as relay:
            for case in queries.cases(queries.APPS, repo) if repo.name != "roust" else ():
                rows["without hints"].append(score(client, repo.checkout, case, find_code(relay, query=case.query)))
                if case.hints:
                    answer = find_code(relay, query=case.query, hints=case.hints)
                    rows["with hints"].append(score(client, repo.checkout, case, answer))

    for name, scores in rows.items():
        sizes, whole, named = zip(*scores, strict=True)
        print(f"{name}: {len(scores)} questions, median {median(sizes):,.0f} bytes", end="")
        print(f"; whole {mean(whole):.1%}, named {mean(named):.1%}")


if __name__ == "__main__":
    main()
