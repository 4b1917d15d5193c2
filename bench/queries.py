"""Labelled queries, and how a list of hits is scored against them."""

import json
import math
from pathlib import Path
from typing import NamedTuple

OTHER_FILES = Path(__file__).parent / "other-files"


class Label(NamedTuple):
    path: str
    start_line: float = 0
    end_line: float = math.inf

    def matches(self, path, start_line, end_line):
        """`path` is from the checkout's root."""
        return f"/{path}".endswith(f"/{self.path}") and start_line <= self.end_line and end_line >= self.start_line


class Case(NamedTuple):
    query: str
    labels: list[Label]


class Repo(NamedTuple):
    name: str
    checkout: Path
    folder: str  # the part that is indexed, unless the whole checkout is

    def root(self, whole=False):
        return self.checkout if whole else self.checkout / self.folder

    def path(self, hit_path, whole=False):
        return hit_path if whole or not self.folder else f"{self.folder}/{hit_path}"


def repos(data, checkouts):
    """Those in `data`/repos.json that are checked out."""
    listed = json.loads((data / "repos.json").read_text())
    found = [Repo(each["name"], (checkouts / each["name"]).resolve(), each["benchmark_root"] or "") for each in listed]
    if not (present := [repo for repo in found if repo.checkout.is_dir()]):
        raise SystemExit(f"{checkouts} holds none of the repositories. Clone each into a folder with its name.")
    return present


def cases(folder, repo):
    file = folder / f"{repo.name}.json"
    return [
        Case(each["query"], [_label(label) for label in each["relevant"] + each.get("secondary", [])])
        for each in (json.loads(file.read_text()) if file.exists() else [])
    ]


def off_topic(data):
    file = data / "off-topic.txt"
    return [Case(line, []) for line in file.read_text().splitlines() if line.strip()] if file.exists() else []


def ndcg(labels, hits):
    """NDCG@10 of (path, start line, end line) hits. A label earns at its first match, and a rank counts once."""
    first = {next((at for at, hit in enumerate(hits[:10]) if label.matches(*hit)), None) for label in labels}
    gained = sum(1 / math.log2(at + 2) for at in first - {None})
    return gained / sum(1 / math.log2(at + 2) for at in range(min(len(labels), 10)))


def _label(given):
    return Label(given) if isinstance(given, str) else Label(**{k: v for k, v in given.items() if k in Label._fields})
