"""Labelled queries, and how a list of hits is scored against them."""

import json
import math
import subprocess
from pathlib import Path
from typing import NamedTuple

BENCH = Path(__file__).parent
APPS, BEHAVIOUR, EVERYDAY, OTHER_FILES = (BENCH / name for name in ("apps", "behaviour", "everyday", "other-files"))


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
    hints: tuple[str, ...] = ()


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
    found = [
        Repo(listed["name"], (checkouts / listed["name"]).resolve(), listed.get("benchmark_root") or "")
        for listed in json.loads((data / "repos.json").read_text())
    ]
    if not (present := [repo for repo in found if repo.checkout.is_dir()]):
        raise SystemExit(f"{checkouts} holds none of the repositories. Clone each into a folder with its name.")
    return present


def cases(folder, repo):
    file = folder / f"{repo.name}.json"
    return [_case(given) for given in json.loads(file.read_text())] if file.exists() else []


def off_topic(data):
    file = data / "off-topic.txt"
    return [Case(line, []) for line in file.read_text().splitlines() if line.strip()] if file.exists() else []


def all_sets(data, checkouts):
    """For each folder to index: its repository, whether it is the whole checkout, and its sets of cases by name."""
    for repo in repos(APPS, checkouts):
        given = "roust" if repo.name == "roust" else "behaviour"  # it is younger than the model that wrote the hints
        sets = _behaviour(given, cases(APPS, repo)) | _behaviour("more behaviour", cases(BEHAVIOUR, repo))
        yield repo, True, sets | {"everyday": cases(EVERYDAY, repo)}
    for repo in repos(data, checkouts):
        questions = cases(data / "annotations", repo)
        yield (
            repo,
            False,
            {"questions": questions, "commits": cases(data / "commits", repo), "off-topic": off_topic(data)},
        )
        wider = {"whole checkouts": questions, "other files": cases(OTHER_FILES, repo)}
        yield repo, True, wider | _behaviour("more behaviour", cases(BEHAVIOUR, repo))


def _behaviour(name, some_cases):
    """Without hints; and those that have hints with none, with their own, and with another query's."""
    hinted = [case for case in some_cases if case.hints]
    return {
        name: [case._replace(hints=()) for case in some_cases],
        f"{name}, hints left out": [case._replace(hints=()) for case in hinted],
        f"{name}, hints": hinted,
        f"{name}, wrong hints": [
            case._replace(hints=hinted[at - len(hinted) // 2].hints) for at, case in enumerate(hinted)
        ],
    }


def reports(data, clones):
    """Each bug report, with its repository checked out at its revision. This changes the clones' files."""

    def clone_of(report):
        return (clones / report["url"].rpartition("/")[2]).resolve()

    def git(report, *arguments):
        command = ["git", "-C", clone_of(report), *arguments, report["revision"]]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    listed = [report for report in json.loads((data / "reports.json").read_text()) if clone_of(report).is_dir()]
    # In order of time, few files change from one to the next.
    for report in sorted(listed, key=lambda report: (report["url"], git(report, "log", "-1", "--format=%ct").stdout)):
        if problem := git(report, "checkout", "--quiet", "--force").stderr:
            print(f"{report['id']}: {problem.splitlines()[0]}")
        yield Repo(clone_of(report).name, clone_of(report), ""), _case(report)


def scores(labels, hits):
    """Every measure of these (path, start line, end line) hits, of which the first ten count."""
    is_right = [any(label.matches(*hit) for label in labels) for hit in hits[:10]]
    files = list(dict.fromkeys(path for path, _, _ in hits[:10]))
    is_right_file = [any(label.matches(path, 0, math.inf) for label in labels) for path in files]
    return {
        "ndcg": ndcg(labels, hits),
        "first": any(is_right[:1]),
        "in five": any(is_right[:5]),
        "in ten": any(is_right),
        "file first": any(is_right_file[:1]),
        "file in five": any(is_right_file[:5]),
    }


def ndcg(labels, hits):
    """NDCG@10. A label earns at its first match, and a rank counts once."""
    first = {next((at for at, hit in enumerate(hits[:10]) if label.matches(*hit)), None) for label in labels}
    gained = sum(1 / math.log2(at + 2) for at in first - {None})
    return gained / sum(1 / math.log2(at + 2) for at in range(min(len(labels), 10)))


def _case(given):
    labels = [_label(label) for label in given["relevant"] + given.get("secondary", [])]
    return Case(given["query"], labels, tuple(given.get("hints", ())))


def _label(given):
    return Label(given) if isinstance(given, str) else Label(**{k: v for k, v in given.items() if k in Label._fields})


def print_table(title, rows):
    """`rows` has, for each set, each query's measures."""
    columns = list(dict.fromkeys(column for measures in rows.values() for row in measures for column in row))
    print(f"\n{title:34}{'queries':>8}", *(f"{column:>12}" for column in columns))
    for name, measures in sorted(rows.items()):
        values = [[row[column] for row in measures if column in row] for column in columns]
        cells = [f"{sum(column) / len(column):12.3f}" if column else " " * 12 for column in values]
        print(f"{name:34}{len(measures):8}", *cells, flush=True)
