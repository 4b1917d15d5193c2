"""Runs in semble's own environment, as the benchmarks' peer. Each line of stdin is a job, and gets a line back."""

import json
import sys
import time

from semble import SembleIndex


def main():
    index = SembleIndex.from_path(sys.argv[1])
    for job in map(json.loads, sys.stdin):
        outcome = {"hits": [], "sizes": [], "times": []}
        for query in job["queries"]:
            began = time.perf_counter()
            found = [each.chunk for each in index.search(query, top_k=10, alpha=job["alpha"])]
            outcome["times"].append(time.perf_counter() - began)
            outcome["hits"].append([(each.file_path, each.start_line, each.end_line) for each in found])
            outcome["sizes"] += [len(each.content.encode()) for each in found]
        print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    main()
