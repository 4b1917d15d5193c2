"""Runs in semble's own environment, as the benchmarks' peer. Reads a job from stdin, and prints the outcome."""

import json
import sys
import time

from semble import SembleIndex


def main():
    job = json.load(sys.stdin)
    began = time.perf_counter()
    index = SembleIndex.from_path(job["root"])
    outcome = {"build": time.perf_counter() - began, "hits": [], "sizes": [], "times": []}
    for query in job["queries"]:
        began = time.perf_counter()
        found = [each.chunk for each in index.search(query, top_k=10, alpha=job["alpha"])]
        outcome["times"].append(time.perf_counter() - began)
        outcome["hits"].append([(each.file_path, each.start_line, each.end_line) for each in found])
        outcome["sizes"] += [len(each.content.encode()) for each in found]
    json.dump(outcome, sys.stdout)


if __name__ == "__main__":
    main()
