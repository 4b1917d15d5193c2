"""Fits the ranker's weights, and reports scores that are cross-validated across repositories.

    python bench/fit.py DATA CHECKOUTS [--write] [--ablate]

Signals come from the product's own candidates. Each repository is scored by weights fitted without it.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import queries

from freshdex.api.operations import Search
from freshdex.api.query import Query
from freshdex.core import system
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.indexing.backfill import space_of
from freshdex.models import open_embedder
from freshdex.models.gate import Gate
from freshdex.queries.search import candidates, ranking, signals
from freshdex.queries.search.intent import understand
from freshdex.queries.search.meaning import of_text
from freshdex.queries.source import Source
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config

FOLDS = 9
OTHER_SHARE = 0.03  # how much each reading learns from the other's queries
WHOLE_SHARE = 0.3  # how much the same queries count again, over whole checkouts
RIDGE = 1e-4
# Likelihood looks at the first hit alone. NDCG is better served by weights a little softer, and a lean to new files.
SOFTEN, LEAN = 0.8, 1.0
FALSE_ALARMS = 0.018  # the share of real queries that may be called weak
# The queries hold no stack trace, never ask for tests or docs, and seldom use a word that the code lacks. So these are
# set by reasoning: a frame outweighs any match of words; asking for a kind turns its handicap into a smaller lead; and
# when the code has few of the query's words, a clear match of meaning beats a match of those few.
# Nor do they show that filler belongs at the end, as they match too much to need any.
FIXED = {"filler": -12.0, "frame": 12.0, "wanted_kind": 3.0, "other_words": 8.0}


class Sample(NamedTuple):
    fold: int
    set: str  # questions, commits, off-topic; whole and whole commits are over whole checkouts
    case: queries.Case
    hits: list
    sizes: np.ndarray
    right: list  # for each label, which candidates match it
    file: np.ndarray
    kinds: list
    signals: dict
    breadth: dict
    fit: dict


def collect(data, checkouts):
    """The samples without vectors, and with them."""
    settings = config.load()
    engine, embedder = Engine(settings), open_embedder(settings.embedding)
    found = {"without_vectors": [], "with_vectors": []}
    for number, repo in enumerate(queries.repos(data, checkouts)):
        questions, commits = (queries.cases(data / name, repo) for name in ("annotations", "commits"))
        for name, cases in (
            ("questions", questions),
            ("commits", commits),
            ("off-topic", queries.off_topic(data)),
            ("whole", questions),
            ("whole commits", commits),
        ):
            root = repo.root(name.startswith("whole"))
            engine.index(Where(root=str(root)))
            store = SqliteStore(system.state_dir(), root)
            with store.snapshot() as snapshot:
                for case in cases:
                    query = Query(Search(case.query))
                    for variant, model in (("without_vectors", None), ("with_vectors", embedder)):
                        gate = Gate.of_commit(allow_remote=True)
                        space = space_of(model, gate) if model else None
                        source = Source(repo.name, str(root), snapshot, query, gate, (), model, space)
                        found[variant].append(sample(number % FOLDS, name, case, repo, source))
            store.close()
        engine.catalog.unload_idle(0)
    engine.close()
    return found


def sample(fold, name, case, repo, source):
    intent = understand(case.query, [source.snapshot.keywords])
    meaning = of_text(case.query, [source])
    pool = candidates.gather(intent, [source], meaning, 10)
    hits = [(repo.path(c.record.path, name.startswith("whole")), c.chunk.start_line, c.chunk.end_line) for c in pool]
    sizes = np.array([each.chunk.end_byte - each.chunk.start_byte for each in pool])
    right = [np.array([label.matches(*hit) for hit in hits], bool) for label in case.labels]
    if not pool:
        return Sample(fold, name, case, hits, sizes, right, sizes, [], {}, {}, {})
    file = signals.file_numbers(pool)
    measured = signals.measure(intent, pool, file) | signals.meaning(intent, candidates.similarities(pool, meaning)[1])
    evidence = signals.breadth(intent, measured), signals.fit(intent, measured)
    return Sample(fold, name, case, hits, sizes, right, file, [each.kind for each in pool], measured, *evidence)


def softmax_fit(samples, shares, names):
    """The weights that make each label's candidates likeliest, by Newton's method."""
    used = [(each, right) for each in samples if shares.get(each.set) for right in each.right if right.any()]
    x = np.concatenate([np.array([each.signals[name] for name in names]).T for each, _ in used])
    right = np.concatenate([right for _, right in used])
    owner = np.repeat(np.arange(len(used)), [len(right) for _, right in used])
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    share = np.array([shares[each.set] / len(each.right) for each, _ in used])
    share /= share.sum()
    weights = np.zeros(len(names))
    for step in range(40):
        scores = x @ weights
        raised = np.exp(scores - np.maximum.reduceat(scores, starts)[owner]) + 1e-30
        chance = raised / np.add.reduceat(raised, starts)[owner]
        ideal = raised * right / np.add.reduceat(raised * right, starts)[owner]
        slope = ((chance - ideal) * share[owner]) @ x + 2 * RIDGE * weights
        means = np.add.reduceat(x * chance[:, None], starts)
        curve = (x.T * chance * share[owner]) @ x - (means.T * share) @ means + 2 * RIDGE * np.eye(len(names))
        change = np.linalg.solve(curve, slope)
        weights -= change * (0.5 if step < 3 else 1)
        if abs(change).max() < 0.01:
            break
    return dict(zip(names, (weights * SOFTEN).tolist(), strict=True))


def logistic_fit(rows, truth, dropped=()):
    names = [name for name in rows[0] if name not in dropped]
    x, weights = np.array([[row[name] for name in names] for row in rows], float), np.zeros(len(names))
    for _ in range(25):
        chance = 1 / (1 + np.exp(-x @ weights))
        curve = (x.T * chance * (1 - chance)) @ x + 0.2 * np.eye(len(names))
        weights -= np.linalg.solve(curve, x.T @ (chance - truth) + 0.2 * weights)
    return dict(zip(names, weights.tolist(), strict=True))


def fit(samples, dropped=()):
    samples = [each for each in samples if each.signals]
    names = [name for name in samples[0].signals if name not in (*FIXED, *dropped)]
    topic = softmax_fit(samples, {"questions": 1, "whole": WHOLE_SHARE, "commits": OTHER_SHARE}, names)
    lines = softmax_fit(samples, {"commits": 1, "questions": OTHER_SHARE, "whole commits": WHOLE_SHARE}, names)
    real = [each for each in samples if each.set in ("questions", "commits")]
    breadth = logistic_fit([each.breadth for each in real], [each.set == "questions" for each in real], dropped)
    breadth["prior"] += LEAN
    judged = [each for each in samples if each.set in ("questions", "off-topic")]
    fits = logistic_fit([each.fit for each in judged], [each.set == "questions" for each in judged])
    margins = np.array([sum(each.fit[name] * fits[name] for name in fits) for each in real])
    asked = np.array([each.set == "questions" for each in real])
    fits["prior"] -= float(min(np.quantile(margins[part], FALSE_ALARMS) for part in (asked, ~asked)))
    fixed = {name: weight for name, weight in FIXED.items() if name in samples[0].signals}
    return ranking.Weights(topic | fixed, lines | fixed, breadth, fits)


def judge(each, weights):
    """(NDCG@10, mean bytes of a hit, whether the answer is weak)"""
    if not each.signals:
        return 0.0, 0.0, True
    scores = ranking.rank(each.signals, each.file, each.kinds, ranking.chance(each.breadth, weights.breadth), weights)
    top = np.argsort(-scores, kind="stable")[:10]
    score = queries.ndcg(each.case.labels, [each.hits[at] for at in top]) if each.case.labels else 0.0
    return score, each.sizes[top].mean(), ranking.answerable(each.signals, each.fit, weights) < ranking.WEAK


def cross_validate(samples, dropped=()):
    results = {}
    for fold in {each.fold for each in samples}:
        weights = fit([each for each in samples if each.fold != fold], dropped)
        for each in samples:
            if each.fold == fold:
                results.setdefault(each.set, []).append(judge(each, weights))
    return {name: np.mean(rows, axis=0) for name, rows in results.items()}


def report(label, means):
    scores = "  ".join(f"{name} {means[name][0]:.3f}" for name in ("questions", "commits", "whole"))
    weak = "  ".join(f"{name} {means[name][2]:.1%}" for name in ("off-topic", "questions", "commits"))
    size = max(means[name][1] for name in ("questions", "commits"))
    print(f"{label:18} {scores}  hit {size:.0f} B  weak: {weak}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--write", action="store_true", help="fit on every repository, and save the weights")
    parser.add_argument("--ablate", action="store_true", help="also score without each signal in turn")
    args = parser.parse_args()
    fitted = {}
    for variant, samples in collect(args.data, args.checkouts).items():
        report(variant, cross_validate(samples))
        weights = fit(samples)
        fitted[variant] = {
            part: {k: round(v, 2) for k, v in table.items()} for part, table in weights._asdict().items()
        }
        for name in [*weights.topic, *weights.breadth] if args.ablate else ():
            if name not in (*FIXED, "prior"):
                report(f"  no {name}", cross_validate(samples, [name]))
    if args.write:
        Path(ranking.__file__).with_name("weights.json").write_text(json.dumps(fitted, indent=1) + "\n")


if __name__ == "__main__":
    main()
