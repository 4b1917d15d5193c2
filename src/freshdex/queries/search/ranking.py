"""From signals to an order.

A query is about a topic ("how are sessions saved") or about particular lines ("crash when the key is empty").
Each kind has its own weights, which give each candidate a probability. For a topic a file answers once, through its
best chunk; for particular lines every chunk counts. A hit's score is the mix of the two, by how broad the query seems.
So diversity follows the query. bench/fit.py fits the weights.
"""

import json
import math
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from freshdex.queries.search.signals import Column

WEAK = 0.5
_MOST_BROAD = 0.99  # a second strong chunk of a file still beats a poor file
RESERVED_RANKS = (3, 4)  # counted from 0, for docs and config that match better than all the code


class Weights(NamedTuple):
    topic: dict[str, float]
    lines: dict[str, float]
    breadth: dict[str, float]
    fit: dict[str, float]


WEIGHTS = {
    name: Weights(**tables)
    for name, tables in json.loads(files("freshdex.queries.search").joinpath("weights.json").read_text()).items()
}


def weights_for(signals: Mapping[str, Column]) -> Weights:
    return WEIGHTS["with_vectors" if "meaning" in signals else "without_vectors"]


def chance(evidence: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-sum(evidence[name] * weight for name, weight in weights.items())))


def answerable(signals: Mapping[str, Column], fit: Mapping[str, float], weights: Weights) -> float:
    """The chance that anything here answers the query. Below `WEAK`, the answer says so."""
    return 1.0 if signals["definition"].any() or signals["frame"].any() else chance(fit, weights.fit)


def rank(
    signals: Mapping[str, Column], file: NDArray[np.intp], kinds: list[str], broad: float, weights: Weights
) -> Column:
    """Each candidate's score, from 0 to 1."""
    topic, lines = (np.array([*table.values()]) @ np.array([signals[name] for name in table]) for table in weights[:2])
    broad = min(broad, _MOST_BROAD)
    by_file = np.lexsort((-(topic + lines), file))
    best_of_file = by_file[np.diff(file[by_file], prepend=-1) > 0]
    scores: Column = (1 - broad) * _softmax(lines)
    scores[best_of_file] += broad * np.bincount(file, _softmax(topic))

    # Code is the likelier answer to any words, but docs or config that match better than all of it get a reserved rank.
    merit = topic + lines - sum(table.get("not_code", 0) * signals["not_code"] for table in weights[:2])
    kind = np.array(kinds)
    best_code_merit = merit[kind == "code"].max(initial=-np.inf)
    promoted = [
        index
        for name in ("docs", "config")
        if merit[index := np.where(kind == name, merit, -np.inf).argmax()] > best_code_merit and kind[index] == name
    ]
    for reserved, index in zip(RESERVED_RANKS, sorted(promoted, key=lambda index: -merit[index]), strict=False):
        if len(scores) > reserved:
            above, displaced = np.sort(scores)[::-1][reserved - 1 : reserved + 1]
            scores[index] = max(scores[index], (above + displaced) / 2)
    return scores


def _softmax(values: Column) -> Column:
    exponentials: Column = np.exp(values - values.max())
    return exponentials / float(exponentials.sum())
