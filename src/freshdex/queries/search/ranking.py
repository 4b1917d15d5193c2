"""From signals to an order.

A query can be read in several ways. Each reading has its own weights, which give each candidate a probability, and a
hit's score is their mix, by how likely each reading seems. bench/fit.py fits the weights.
"""

import json
import math
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from freshdex.queries.search.pool import Column, best_in_file
from freshdex.queries.search.signals import Signals

Table = dict[str, float]

READINGS = (
    "topic",  # "session handling": files answer it, each through its best chunks
    "behaviour",  # "hide most digits of a phone number": one function does
    "change",  # "fix crash when the key is empty": any lines may
)
WEAK = 0.5
RESERVED_RANKS = (3, 4)  # counted from 0, for docs and config that match better than all the code
_FURTHER_CHUNKS = 0.03  # the most that a topic's second chunk in a file gets, as a share of what the first does
_MOST_TRUST = 0.98
_NEVER_WEAK = {"definition", "frame", "cited_line"}


class Weights(NamedTuple):
    readings: dict[str, Table]  # of the signals, for each of READINGS and for "report"
    wording: dict[str, Table]  # for each of READINGS
    hints: Table
    trust: Table
    fit: Table


class Evidence(NamedTuple):
    signals: Signals
    hints: Signals  # empty with no hints
    wording: Table | None  # None for a report, which is read in no other way
    fit: Table
    file: NDArray[np.intp]
    roles: NDArray[np.str_]


WEIGHTS = {
    name: Weights(**tables)
    for name, tables in json.loads(files("freshdex.queries.search").joinpath("weights.json").read_text()).items()
}


def weights_for(evidence: Evidence) -> Weights:
    return WEIGHTS["with_vectors" if "meaning" in evidence.signals else "without_vectors"]


def answerable(evidence: Evidence, weights: Weights) -> float:
    """The chance that anything here answers the query. Below `WEAK`, the answer says so."""
    is_certain = any(evidence.signals[name].any() for name in evidence.signals.keys() & _NEVER_WEAK)
    return 1.0 if is_certain else _chance(evidence.fit, weights.fit)


def rank(evidence: Evidence, weights: Weights) -> Column:
    """Each candidate's score, from 0 to 1."""
    scores = unhinted(evidence, weights)
    if evidence.hints:
        # Hints may be wrong. They are believed as far as they and the query point to the same code.
        hinted = softmax(weigh(with_hints(evidence, scores), weights.hints))
        trust = min(_chance(agreement(evidence, scores, hinted), weights.trust), _MOST_TRUST)
        scores = trust * hinted + (1 - trust) * scores
    return _with_reserved_ranks(scores, evidence, weights)


def unhinted(evidence: Evidence, weights: Weights) -> Column:
    if evidence.wording is None:
        return softmax(weigh(evidence.signals, weights.readings["report"]))

    topic, behaviour, change = (weigh(evidence.signals, weights.readings[name]) for name in READINGS)
    merit = (topic + behaviour) / 2
    behind = merit - best_in_file(merit, evidence.file)
    file_shares = np.bincount(evidence.file, softmax(topic))[evidence.file]
    by_topic = file_shares * np.exp(behind) * np.where(behind == 0, 1, _FURTHER_CHUNKS)

    chances = softmax(np.array([_total(evidence.wording, weights.wording[name]) for name in READINGS]))
    return np.asarray(chances @ np.array([by_topic, softmax(behaviour), softmax(change)]))


def with_hints(evidence: Evidence, scores: Column) -> Signals:
    """The signals that rank if the hints are right. Tests and imports hold a guessed name as well as its definition."""
    kept = {name: evidence.signals[name] for name in ("function_start", "not_code")}
    return evidence.hints | kept | {"unhinted": np.log(scores + 1e-12)}


def agreement(evidence: Evidence, scores: Column, hinted: Column) -> Table:
    """How well the query's best hits match the hints, and the hints' best hits the query."""
    signals = evidence.signals
    found = {
        "prior": 1.0,
        "hints_match": float(scores @ evidence.hints["hint_keywords"] / scores.sum()),
        "query_matches": float(hinted @ np.maximum(signals["near_words"], signals["keywords"])),
    }
    if "meaning" in signals:
        found["meaning_matches"] = float(hinted @ signals["meaning"] / max(signals["meaning"].max(), 1e-9))
    return found


def weigh(signals: Signals, weights: Table) -> Column:
    return np.asarray(np.array([*weights.values()]) @ np.array([signals[name] for name in weights]))


def softmax(values: Column) -> Column:
    exponentials: Column = np.exp(values - values.max())
    return exponentials / float(exponentials.sum())


def _with_reserved_ranks(scores: Column, evidence: Evidence, weights: Weights) -> Column:
    """Code is the likelier answer to any words, but docs or config that match better than all of it get a place."""
    blind = evidence.signals | {"not_code": np.zeros(len(scores))}
    merit = weigh(blind, weights.readings["topic"]) + weigh(blind, weights.readings["change"])
    best_code_merit = merit[evidence.roles == "code"].max(initial=-np.inf)
    best_of_roles = [
        int(np.where(evidence.roles == role, merit, -np.inf).argmax())
        for role in ("docs", "config")
        if role in evidence.roles
    ]
    promoted = sorted((index for index in best_of_roles if merit[index] > best_code_merit), key=lambda at: -merit[at])
    for reserved, index in zip(RESERVED_RANKS, promoted, strict=False):
        if len(scores) > reserved:
            above, displaced = np.sort(scores)[::-1][reserved - 1 : reserved + 1]
            scores[index] = max(scores[index], (above + displaced) / 2)
    return scores


def _total(evidence: Mapping[str, float], weights: Table) -> float:
    return sum(evidence[name] * weight for name, weight in weights.items())


def _chance(evidence: Mapping[str, float], weights: Table) -> float:
    return 1 / (1 + math.exp(-_total(evidence, weights)))
