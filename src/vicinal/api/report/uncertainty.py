"""How much a test score would vary with another draw of test rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from vicinal.api.report.tallies import Tally
from vicinal.api.trials import Trained
from vicinal.data.targets import Amount, Classes, Labels, Target
from vicinal.graph.arrays import Array
from vicinal.tasks import metrics
from vicinal.tasks.heads import Heads

Measure = Callable[[Array], float]
"""A metric for some row numbers, which may repeat."""

_RANKINGS = {"auc": metrics.auc, "ap": metrics.average_precision}
_LIMITS = {"rmse": (0, np.inf), "mae": (0, np.inf), "r2": (-np.inf, 1)}
_FEWEST_ROWS, _MOST_ROWS = 500, 20_000
_FEWEST_DRAWS, _MOST_DRAWS = 100, 500
# Work is counted in rows scored, and each call to a measure costs about as much as 1,000 of them.
_WORK, _CALL = 1_500_000, 1000


def interval(trained: Trained, metric: str) -> tuple[float, float] | None:
    """A seeded bootstrap 95% interval for one of the model's test metrics.

    None if the model has no such score, if there are too few test rows, or if the metric is not
    made from `trained.tested`, as a link model's `mrr` is not.
    """
    point, values = trained.model.metrics.get("test", {}).get(metric), trained.tested.values
    count = len(values[0]) if values else 0
    if point is None or count < 2 or not (measures := _measures(trained, metric)):
        return None
    size = min(count, max(_FEWEST_ROWS, _MOST_ROWS // len(measures)))
    draws = np.clip(_WORK // ((size + _CALL) * len(measures)), _FEWEST_DRAWS, _MOST_DRAWS)
    rng = np.random.default_rng(trained.model.metrics.get("seed", 0))
    resamples = (rng.integers(count, size=size) for _ in range(draws))
    scores = np.array([metrics.mean([each(rows) for each in measures]) for rows in resamples])
    scores = scores[np.isfinite(scores)]
    if len(scores) < draws / 4:
        return None
    if size == count:
        # Resamples lose rare classes, which shifts a mean over classes. Only their spread is used.
        reach = np.quantile(scores, [0.025, 0.975]) - np.median(scores)
    else:
        # A score's deviation falls with the square root of the number of rows.
        reach = np.array([-1.96, 1.96]) * scores.std(ddof=1) * np.sqrt(size / count)
    low, high = np.clip(point + reach, *_LIMITS.get(metric.rpartition("/")[2], (0, 1)))
    return float(low), float(high)


def _measures(trained: Trained, metric: str) -> list[Measure]:
    """One for each target that the metric is a mean over."""
    model, (estimates, values) = trained.model, trained.tested
    if model.task == "link":
        known = metric in _RANKINGS
        return [_ranking(metric, values[0][:, 0] > 0, estimates[0][:, 0])] if known else []
    column, _, name = metric.rpartition("/")
    targets = model.heads.targets
    return [
        partial(_where_filled, ~np.isnan(y[:, 0]), _measure(name, target, estimate, y))
        for target, estimate, y in zip(targets, estimates, values, strict=True)
        if column in ("", target.column)
        and (len(targets) == 1 or f"{target.column}/{name}" in model.metrics["test"])
    ]


def _where_filled(filled: Array, measure: Measure, rows: Array) -> float:
    rows = rows[filled[rows]]
    return measure(rows) if len(rows) else np.nan


def _ranking(metric: str, positive: Array, score: Array) -> Measure:
    return lambda rows: _RANKINGS[metric](positive[rows], score[rows])


def _measure(metric: str, target: Target, estimate: Array, y: Array) -> Measure:
    """`Heads.metrics` is the last resort, as it works out every metric from every column."""
    if isinstance(target, Classes):
        if metric in _RANKINGS and len(target.classes) == 2:
            return _ranking(metric, y[:, 0] == 1, estimate[:, 1])
        truth, guess = np.nan_to_num(y[:, 0]).astype(int), estimate.argmax(axis=1)
        if metric == "accuracy":
            right = truth == guess
            return lambda rows: float(right[rows].mean())
        if part := {"balanced_accuracy": "recall", "macro_f1": "f1"}.get(metric):
            tally = partial(Tally.of_classes, classes=len(target.classes) + 1)
            return lambda rows: float(np.nanmean(getattr(tally(truth[rows], guess[rows]), part)))
    if isinstance(target, Labels) and metric == "micro_f1":
        by_row = Tally.of_labels(y, estimate, axis=1)
        return lambda rows: float(Tally(*(counts[rows].sum() for counts in by_row)).f1)
    if isinstance(target, Amount) and metric in _LIMITS:
        return lambda rows: metrics.of_numbers(y[:, 0][rows], estimate[:, 0][rows])[metric]
    heads = Heads([target])
    return lambda rows: heads.metrics([estimate[rows]], [y[rows]]).get(metric, np.nan)
