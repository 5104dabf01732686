"""Metrics, in NumPy: importing scikit-learn's would add over a second to every command."""

import numpy as np

from vicinal.graph.arrays import Array

Metrics = dict[str, float]
LOWER_IS_BETTER = {"rmse", "mae", "loss"}


def auc(positive: Array, score: Array) -> float:
    """The chance that a positive outscores a negative, ties counting half; NaN without both."""
    hits, misses = int(positive.sum()), int((~positive).sum())
    if not (hits and misses):
        return np.nan
    negatives = np.sort(score[~positive])
    beaten = sum(
        np.searchsorted(negatives, score[positive], side).sum() for side in ("left", "right")
    )
    return float(beaten / (2 * hits * misses))


def average_precision(positive: Array, score: Array) -> float:
    """The mean precision at each positive's score; NaN without a positive."""
    own = np.sort(score[positive])
    found, called = (len(s) - np.searchsorted(s, own) for s in (own, np.sort(score)))
    return float((found / called).mean()) if len(own) else np.nan


def _f1(truth: Array, guess: Array) -> float:
    total = truth.sum() + guess.sum()
    return float(2 * (truth & guess).sum() / total) if total else np.nan


def mean(values: list[float]) -> float:
    """The mean of those that are defined."""
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan


def of_classes(truth: Array, probabilities: Array) -> Metrics:
    guess = probabilities.argmax(axis=1)
    metrics = {
        "accuracy": float((guess == truth).mean()),
        "macro_f1": mean([_f1(truth == code, guess == code) for code in np.union1d(truth, guess)]),
        "balanced_accuracy": mean(
            [(guess[truth == code] == code).mean() for code in np.unique(truth)]
        ),
    }
    if probabilities.shape[1] == 2:
        metrics["auc"] = auc(truth == 1, probabilities[:, 1])
        rarer = int((truth == 1).mean() <= 0.5)
        metrics["ap"] = average_precision(truth == rarer, probabilities[:, rarer])
    return metrics


def of_labels(truth: Array, probabilities: Array) -> Metrics:
    present, guess = truth > 0, probabilities > 0.5
    return {
        "micro_f1": _f1(present, guess),
        "macro_f1": mean(list(map(_f1, present.T, guess.T))),
        "auc": mean(list(map(auc, present.T, probabilities.T))),
    }


def of_numbers(truth: Array, guess: Array) -> Metrics:
    squared, variance = float(np.mean((guess - truth) ** 2)), float(truth.var())
    return {
        "rmse": squared**0.5,
        "mae": float(np.abs(guess - truth).mean()),
        "r2": 1 - squared / variance if variance else np.nan,
    }
