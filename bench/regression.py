"""The two kinds of model that the ranker has, fitted by Newton's method."""

from typing import NamedTuple

import numpy as np


class Choice(NamedTuple):
    signals: dict  # for each name, a value for each candidate
    right: np.ndarray  # which candidates are
    share: float  # how much it counts


def choose(choices, names, ridge=1e-4):
    """The weights under whose softmax the right candidates are likeliest."""
    choices = [choice for choice in choices if choice.right.any()]
    x = np.concatenate([np.array([choice.signals[name] for name in names]).T for choice in choices])
    right = np.concatenate([choice.right for choice in choices])
    owner = np.repeat(np.arange(len(choices)), [len(choice.right) for choice in choices])
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    share = np.array([choice.share for choice in choices]) / sum(choice.share for choice in choices)

    def evaluate(weights):
        """The loss, each candidate's chance, and its chance given that a right one was chosen."""
        scores = x @ weights
        raised = np.exp(scores - np.maximum.reduceat(scores, starts)[owner]) + 1e-30
        of_all, of_right = np.add.reduceat(raised, starts), np.add.reduceat(raised * right, starts)
        loss = ridge * weights @ weights - share @ np.log(of_right / of_all)
        return loss, raised / of_all[owner], raised * right / of_right[owner]

    weights = np.zeros(len(names))
    for _ in range(40):
        loss, chance, ideal = evaluate(weights)
        slope = ((chance - ideal) * share[owner]) @ x + 2 * ridge * weights
        means = np.add.reduceat(x * chance[:, None], starts)
        curve = (x.T * (chance * share[owner])) @ x - (means.T * share) @ means + 2 * ridge * np.eye(len(names))
        step = np.linalg.solve(curve, slope)
        while abs(step).max() > 0.01 and evaluate(weights - step)[0] > loss:
            step /= 2
        weights -= step
        if abs(step).max() <= 0.02:
            break
    return dict(zip(names, weights.tolist(), strict=True))


def classify(rows, truth, classes, ridge=0.2):
    """For each class, the weights of a softmax over classes."""
    names = list(rows[0])
    x = np.array([[row[name] for name in names] for row in rows], float)
    is_class = np.array(truth)[:, None] == np.array(classes)
    weights = np.zeros((len(names), len(classes)))
    for _ in range(60):
        for column in range(len(classes)):
            raised = np.exp(x @ weights)
            chance = raised[:, column] / raised.sum(axis=1)
            curve = (x.T * chance * (1 - chance)) @ x + ridge * np.eye(len(names))
            slope = x.T @ (chance - is_class[:, column]) + ridge * weights[:, column]
            weights[:, column] -= np.linalg.solve(curve, slope)
    return {
        name: dict(zip(names, column, strict=True)) for name, column in zip(classes, weights.T.tolist(), strict=True)
    }


def logistic(rows, truth):
    """The weights of the log odds that a row is true."""
    weights = classify(rows, truth, (True, False), ridge=0.4)
    return {name: weights[True][name] - weights[False][name] for name in rows[0]}
