"""The commits whose messages and changed names best answer some words."""

import heapq
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from freshdex import languages
from freshdex.core import cancellation, system
from freshdex.core.records import Commit
from freshdex.core.terms import STOP_TERMS, identifiers, path_terms, terms
from freshdex.queries.search import wording
from freshdex.store import Damaged
from freshdex.store.sqlite.commits import CommitIndex
from freshdex.workspace import logs
from freshdex.workspace.commits import Repository

MAX_COMMITS = 100_000  # the newest
_BATCH = 500
_MAX_TERMS = 32
_NEAR_WORDS, _NEAR_WEIGHT = 5, 0.7
# How a question about history is asked, which no message need repeat.
_ASKING = frozenset(terms("did has have had get got change changed commit ever").split())
_EXTENSIONS = [
    extension
    for name, language in languages.LANGUAGES.items()
    for extension in language.files.split()
    if languages.is_parsed_whole(name) and extension.startswith(".")
]


class Found(NamedTuple):
    commit: Commit
    score: float  # from 0 to 1
    path: str  # its file that fits the words best
    name: str  # and a name that changed there and fits them, if any


class Answer(NamedTuple):
    found: list[Found]
    notes: list[str]
    is_complete: bool


def search(
    repository: Repository, head: str, text: str, rank: Callable[[str], int | None], limit: int, wait: float | None
) -> Answer:
    """`rank` is None for a file that does not count, and else lower for one that is better to show."""
    index, deadline = (
        CommitIndex(system.state_dir(), repository.root),
        math.inf if wait is None else time.monotonic() + wait,
    )
    with closing(index.database):
        try:
            notes, is_complete = _update(index, repository, head, deadline)
        except Damaged:
            index.database.recover()
            notes, is_complete = _update(index, repository, head, deadline)
        words = _words(text)
        return Answer(_best(index, _scores(index, words), words, rank, limit), notes, is_complete)


def _update(index: CommitIndex, repository: Repository, head: str, deadline: float) -> tuple[list[str], bool]:
    ids, cut = logs.reachable(repository, head, MAX_COMMITS), repository.cut_commits()
    missing = index.keep_only(ids, cut)
    for start in range(0, len(missing), _BATCH):
        if start and time.monotonic() > deadline:
            read = len(ids) - len(missing) + start
            return [f"Only {read:,} of {len(ids):,} commits have been read so far. Ask again to read on."], False
        index.add(logs.described(repository, missing[start : start + _BATCH], _EXTENSIONS), cut)
    return [f"Only the newest {MAX_COMMITS:,} commits are searched."] if len(ids) == MAX_COMMITS else [], True


def _words(text: str) -> list[dict[str, float]]:
    """For each word, the terms that can stand for it, with their weights."""
    every = list(dict.fromkeys(terms(text).split()))
    kept = ([term for term in every if term not in STOP_TERMS | _ASKING] or every)[:_MAX_TERMS]
    if len(text.split()) == 1:  # a name means itself
        return [{term: 1.0} for term in kept[:1]]

    words = []
    for term in kept:
        near = heapq.nlargest(_NEAR_WORDS, wording.near_words(term).items(), key=lambda pair: pair[1])
        words.append({other: _NEAR_WEIGHT * cosine for other, cosine in near} | {term: 1.0})
    neighbours = pairwise(identifiers(text.encode(errors="replace"))[:_MAX_TERMS])
    return words + [{terms(b"_".join(pair)).partition(" ")[0]: 0.5} for pair in neighbours]


def _scores(index: CommitIndex, words: list[dict[str, float]]) -> Counter[int]:
    """Each word counts once, through its best term."""
    total = Counter[int]()
    for word in words:
        cancellation.check()
        best: dict[int, float] = {}
        for term, weight in word.items():
            for number, score in index.scores(term).items():
                best[number] = max(best.get(number, 0), weight * score)
        total.update(best)
    return total


def _best(
    index: CommitIndex,
    scores: Counter[int],
    words: list[dict[str, float]],
    rank: Callable[[str], int | None],
    limit: int,
) -> list[Found]:
    found, query_terms = list[Found](), {term for word in words for term, weight in word.items() if weight >= 0.5}
    top = max(scores.values(), default=1)
    for commit, score in _in_order(index, scores):
        ranks = {path: place for path in commit.files if (place := rank(path)) is not None}
        if not ranks:
            continue

        def shared(text_terms: str) -> int:
            return len(query_terms.intersection(text_terms.split()))

        path = min(ranks, key=lambda path: (ranks[path], -shared(f"{terms(commit.files[path])} {path_terms(path)}")))
        name = max(commit.files[path].split(), key=lambda name: shared(terms(name)), default="")
        found.append(Found(commit, float(f"{score / top:.4g}"), path, name if shared(terms(name)) else ""))
        if len(found) == limit:
            break
    return found


def _in_order(index: CommitIndex, scores: Counter[int]) -> Iterator[tuple[Commit, float]]:
    """Of equals, the newer comes first."""
    numbers = [number for number, _ in scores.most_common()]
    for start in range(0, len(numbers), _BATCH):
        commits = index.commits(numbers[start : start + _BATCH])
        scored = [(commit, scores[number]) for number, commit in commits.items()]
        yield from sorted(scored, key=lambda pair: (pair[1], pair[0].date, pair[0].id), reverse=True)
