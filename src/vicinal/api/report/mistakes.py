"""Figures of the test rows: where the predictions are right, and where they are wrong."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vicinal.api.report.plots import MOST_POINTS, Axis, Plot, Series, sample
from vicinal.api.report.tallies import Tally, commonest
from vicinal.api.report.words import number, short
from vicinal.api.trials import Trained
from vicinal.data.targets import Classes, Labels
from vicinal.graph.arrays import Array

MOST_TARGETS = 6
_MOST_CLASSES, _MOST_LABELS, _THRESHOLDS = 10, 15, 100


@dataclass(frozen=True)
class Confusion:
    """`worst` is the commonest mistake: the true class, the predicted one, and how many rows."""

    kind: ClassVar[str] = "confusion"
    title: str
    names: list[str]
    counts: Array
    tally: Tally
    pooled: int
    worst: tuple[str, str, int] | None


@dataclass(frozen=True)
class LabelTable:
    kind: ClassVar[str] = "labels"
    title: str
    names: list[str]
    tally: Tally
    left_out: int


Figure = Plot | Confusion | LabelTable


def figures(trained: Trained) -> list[Figure]:
    model, (estimates, values) = trained.model, trained.tested
    if not (values and len(values[0])):
        return []
    if model.task == "link":
        return [*_ranking_curves(values[0][:, 0] > 0, estimates[0][:, 0], "links", "other pairs")]
    shown = list(zip(model.heads.targets, estimates, values, strict=True))[:MOST_TARGETS]
    found: list[Figure] = []
    for target, estimate, y in shown:
        rows = np.flatnonzero(~np.isnan(y[:, 0]) & np.isfinite(estimate[:, 0]))
        if not len(rows):
            continue
        if len(rows) < len(y):
            estimate, y = estimate[rows], y[rows]
        own: list[Figure]
        if isinstance(target, Classes):
            own = [_confusion(target.classes, y[:, 0].astype(int), estimate.argmax(axis=1))]
            if len(target.classes) == 2:
                sides = f"rows of class “{short(target.classes[1], 24)}”", "other rows"
                curves = _ranking_curves(y[:, 0] == 1, estimate[:, 1], *sides)
                own = [*curves, *own] if len(shown) > 1 else [*own, *curves]
        elif isinstance(target, Labels):
            own = [_label_table(target.labels, Tally.of_labels(y, estimate))]
        else:
            own = [_parity(y[:, 0], estimate[:, 0], MOST_POINTS // len(shown))]
            own += [_errors(estimate[:, 0] - y[:, 0])] if len(shown) == 1 else []
        if len(shown) > 1:
            own = [replace(own[0], title=f"{short(target.column)}: {own[0].title}")]
        found += own
    return found


def _confusion(classes: list[str], truth: Array, guess: Array) -> Confusion:
    names = [*classes, "(not seen in training)"]
    tally = Tally.of_classes(truth, guess, len(names))
    used = np.flatnonzero(tally.actual + tally.predicted)
    kept = used[commonest(tally.actual[used], _MOST_CLASSES)]
    pooled = len(used) - len(kept)
    side, place = len(kept) + bool(pooled), np.full(len(names), len(kept))
    place[kept] = np.arange(len(kept))
    counts = np.bincount(place[truth] * side + place[guess], minlength=side**2).reshape(side, side)
    pairs, sizes = np.unique((truth * len(names) + guess)[truth != guess], return_counts=True)
    worst = None
    if len(pairs):
        actual, predicted = divmod(int(pairs[sizes.argmax()]), len(names))
        worst = names[actual], names[predicted], int(sizes.max())
    # Pooled classes that are taken for each other are still mistakes.
    merged = Tally(*(np.bincount(place, each)[:side].astype(int) for each in tally))
    shown = [names[code] for code in kept] + ["(others)"] * bool(pooled)
    return Confusion("Confusion matrix", shown, counts, merged, pooled, worst)


def _label_table(labels: list[str], tally: Tally) -> LabelTable:
    kept = np.argsort(-tally.actual, kind="stable")[:_MOST_LABELS]
    shown = Tally(*(counts[kept] for counts in tally))
    return LabelTable("Label by label", [labels[k] for k in kept], shown, len(labels) - len(kept))


def _ranking_curves(positive: Array, score: Array, cases: str, others: str) -> list[Plot]:
    """The ROC and precision-recall curves, counted over every row at a bounded set of thresholds."""
    if positive.all() or not positive.any():
        return []
    sides = np.sort(score[positive]), np.sort(score[~positive])
    marks = [side[np.linspace(0, len(side) - 1, _THRESHOLDS).astype(int)] for side in sides]
    thresholds = np.unique(np.concatenate(marks))[::-1]
    found, false = (len(side) - np.searchsorted(side, thresholds) for side in sides)
    recall, precision, ends = found / len(sides[0]), found / (found + false), np.array([0.0, 1.0])
    roc = np.append(0, false / len(sides[1])), np.append(0, recall)
    steps = np.append(0, recall).repeat(2)[1:-1], precision.repeat(2)
    found_axis = Axis("Share found (recall)", 0, 1, 0.2)
    return [
        Plot(
            "roc",
            "ROC curve",
            f"As the threshold falls, more of the {cases} are found, and more of the "
            f"{others} are flagged by mistake. The nearer the top left corner, the better.",
            Axis("Share flagged by mistake", 0, 1, 0.2),
            found_axis,
            [Series("chance", "grey", "dashed", ends, ends), Series("model", "c0", "line", *roc)],
        ),
        Plot(
            "precision-recall",
            "Precision and recall",
            f"How much of what is flagged is right, for each share of the {cases} found. They "
            f"make up {100 * positive.mean():.3g}% of this test; where they are rarer, "
            "precision is lower.",
            found_axis,
            Axis("Share right (precision)", 0, 1, 0.2),
            [
                Series("chance", "grey", "dashed", ends, np.full(2, positive.mean())),
                Series("model", "c0", "line", *steps),
            ],
        ),
    ]


def _parity(truth: Array, guess: Array, most: int) -> Plot:
    rows = sample(len(truth), most)
    axis = Axis.over("Actual", np.concatenate([truth[rows], guess[rows]]))
    ends = np.array([axis.low, axis.high])
    caption = "Each dot is a test row. The nearer the dashed line, the better its prediction."
    if len(rows) < len(truth):
        caption += f" A random {len(rows):,} of {len(truth):,} are drawn."
    across, levels = truth[rows], np.unique(truth[rows])
    if 1 < len(levels) <= min(12, len(rows) / 10):
        gap = np.diff(levels).min()
        across = across + np.random.default_rng(0).uniform(-0.2, 0.2, len(rows)) * gap
        axis = axis._replace(low=axis.low - axis.step / 3, high=axis.high + axis.step / 3)
        caption += " Equal values are spread sideways, so that they can be seen."
    series = [
        Series("", "c0", "dots", across, guess[rows]),
        Series("", "grey", "dashed", ends, ends),
    ]
    title = "Predicted against actual"
    return Plot("parity", title, caption, axis, axis._replace(title="Predicted"), series)


def _errors(errors: Array) -> Plot:
    shares = np.linspace(0, 0.99, 100)
    sizes = np.quantile(np.abs(errors), shares)
    return Plot(
        "errors",
        "Size of the errors",
        f"Half of the test rows are predicted to within {number(sizes[50])}, and nine in ten to "
        f"within {number(sizes[90])}.",
        Axis.over("Error, in the target's units", [0, sizes[-1]]),
        Axis("Share of rows within it", 0, 1, 0.2),
        [Series("", "c0", "line", sizes, shares)],
    )
