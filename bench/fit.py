"""Fits the ranker's weights, and reports scores that are cross-validated across repositories.

    python bench/fit.py DATA CHECKOUTS CLONES [--write] [--ablate]

Signals come from the product's own candidates. Each repository is scored by weights fitted without it.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import queries
import regression
import samples as sampling

from freshdex.queries.search import ranking

FOLDS = 9
BEHAVIOUR = ("behaviour", "roust", "more behaviour")
HINTED, MISLED = ([f"{name}, {hints}" for name in BEHAVIOUR] for hints in ("hints", "wrong hints"))
READING_OF = {"questions": "topic", "commits": "change", **dict.fromkeys(BEHAVIOUR, "behaviour")}
# How much each reading learns from each set. A little of the others teaches it what its own never show.
SHARES = {
    "topic": {"questions": 1, "whole checkouts": 0.3, "everyday": 3, "commits": 0.06, "more behaviour": 0.05},
    "behaviour": {**dict.fromkeys(BEHAVIOUR, 1), "everyday": 0.5, "commits": 0.05, "questions": 0.03},
    "change": {"commits": 1, "questions": 0.03, "more behaviour": 0.02},
}
SOFTEN = 0.85  # likelihood looks at the first hit alone, and the next nine are better served by softer weights
FALSE_ALARMS = 0.018  # the share of real queries that may be called weak
# Few queries ask for tests or docs, are a stack trace alone, or use only words that the code lacks. So these are set by
# reasoning: a frame outweighs any match of words; asking for a kind turns its handicap into a smaller lead; and when
# the code has few of the query's words, a clear match of meaning beats a match of those few.
# Nor do they show that filler belongs at the end, as they match too much to need any.
FIXED = {"filler": -12.0, "frame": 12.0, "wanted_kind": 3.0, "other_words": 8.0}
# A report is no name, and says "test" or "docs" without asking for any.
NOT_FOR_REPORTS = (*FIXED, "definition")


def fit_signals(samples, shares, names, fixed=None):
    choices = [
        regression.Choice(sample.evidence.signals, right, shares[sample.set] / len(sample.right))
        for sample in samples
        if sample.set in shares
        for right in sample.right
    ]
    return softened(regression.choose(choices, names)) | (fixed or {})


def softened(weights):
    return {name: weight * SOFTEN for name, weight in weights.items()}


def fit_report(samples, dropped):
    """Any changed line will do. Reports have no vectors, so the caller adds a weight for meaning."""
    reports = [sample for sample in samples if sample.set == "reports"]
    names = [name for name in reports[0].evidence.signals if name not in (*NOT_FOR_REPORTS, *dropped)]
    choices = [
        regression.Choice(sample.evidence.signals, np.any(sample.right, axis=0), 1)
        for sample in reports
        if sample.evidence.wording is None
    ]
    return softened(regression.choose(choices, names, ridge=1e-3)) | {"frame": FIXED["frame"]}


def fit_wording(samples, dropped):
    asked = [sample for sample in samples if sample.set in READING_OF and sample.evidence.wording]
    rows = [{name: value for name, value in sample.evidence.wording.items() if name not in dropped} for sample in asked]
    return regression.classify(rows, [READING_OF[sample.set] for sample in asked], ranking.READINGS)


def fit_hints(samples, weights, dropped):
    hinted = [sample for sample in samples if sample.set in HINTED + MISLED and sample.evidence.hints]
    unhinted = [ranking.unhinted(sample.evidence, weights) for sample in hinted]
    signals = [ranking.with_hints(sample.evidence, scores) for sample, scores in zip(hinted, unhinted, strict=True)]
    choices = [
        regression.Choice(each, sample.right[0], 1)
        for sample, each in zip(hinted, signals, strict=True)
        if sample.set in HINTED
    ]
    hints = softened(regression.choose(choices, [name for name in signals[0] if name not in dropped]))

    rows = [
        ranking.agreement(sample.evidence, scores, ranking.softmax(ranking.weigh(each, hints)))
        for sample, scores, each in zip(hinted, unhinted, signals, strict=True)
    ]
    return weights._replace(hints=hints, trust=regression.logistic(rows, [sample.set in HINTED for sample in hinted]))


def fit_weak(samples):
    judged = [sample for sample in samples if sample.set in ("questions", "commits", "off-topic")]
    weights = regression.logistic([sample.evidence.fit for sample in judged], [bool(sample.right) for sample in judged])
    margins = defaultdict(list)
    for sample in samples:
        margins[sample.set].append(sum(sample.evidence.fit[name] * weights[name] for name in weights))
    weights["prior"] -= float(min(np.quantile(margins[name], FALSE_ALARMS) for name in ("questions", "commits")))
    return weights


def fit(samples, report, dropped=()):
    samples = [sample for sample in samples if sample.evidence]
    measured = samples[0].evidence.signals
    names = [name for name in measured if name not in (*FIXED, *dropped)]
    fixed = {name: weight for name, weight in FIXED.items() if name in measured}
    readings = {reading: fit_signals(samples, shares, names, fixed) for reading, shares in SHARES.items()}
    readings["report"] = report | {name: readings["change"][name] for name in names if name == "meaning"}
    weights = ranking.Weights(readings, fit_wording(samples, dropped), {}, {}, fit_weak(samples))
    return fit_hints(samples, weights, dropped)


def judge(sample, weights):
    order, weak = [], True
    if sample.evidence:
        order = np.argsort(-ranking.rank(sample.evidence, weights), kind="stable")[:10]
        weak = ranking.answerable(sample.evidence, weights) < ranking.WEAK
    labels = sample.case.labels
    return {"weak": weak} | (queries.scores(labels, [sample.hits[at] for at in order]) if labels else {})


def cross_validate(samples, reports, dropped=()):
    repos = list(dict.fromkeys(sample.repo for sample in samples + reports))
    rows = defaultdict(list)
    for fold in range(FOLDS):
        held_out = repos[fold::FOLDS]
        report = fit_report([sample for sample in reports if sample.repo not in held_out], dropped)
        weights = fit([sample for sample in samples if sample.repo not in held_out], report, dropped)
        for sample in samples:
            if sample.repo in held_out:
                rows[sample.set].append(judge(sample, weights))
    return rows


def headline(rows):
    shown = {
        "behaviour": "in five",
        "more behaviour": "ndcg",
        "questions": "ndcg",
        "commits": "ndcg",
        "reports": "in ten",
    }
    shown |= {"everyday": "ndcg", "behaviour, hints": "ndcg"}
    return "  ".join(
        f"{name} {np.mean([row[key] for row in rows[name]]):.3f}" for name, key in shown.items() if rows[name]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("clones", type=Path, help="a clone of each repository that has reports; its files are changed")
    parser.add_argument("--write", action="store_true", help="fit on every repository, and save the weights")
    parser.add_argument("--ablate", action="store_true", help="also score without each signal in turn")
    args = parser.parse_args()

    without_vectors, with_vectors = sampling.collect(args.data, args.checkouts, args.clones)
    reports, fitted = [sample for sample in without_vectors if sample.set == "reports"], {}
    for variant, samples in (("without_vectors", without_vectors), ("with_vectors", with_vectors)):
        rows = cross_validate(samples, reports)
        queries.print_table(variant, rows)
        weights = fit(samples, fit_report(reports, ()))
        fitted[variant] = weights._asdict()
        names = {**weights.readings["topic"], **weights.readings["report"], **weights.wording["topic"], **weights.hints}
        for name in [None, *names] if args.ablate else ():
            if name not in (*FIXED, "prior", "unhinted"):
                print(f"without {name or 'nothing':20}", headline(cross_validate(samples, reports, [name])), flush=True)
    if args.write:
        rounded = json.loads(json.dumps(fitted), parse_float=lambda number: round(float(number), 2))
        Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    main()
