"""The page for several methods that were scored on the same folds."""

from typing import TYPE_CHECKING

import numpy as np

from vicinal.api.report.page import write_page
from vicinal.api.report.plots import Bar, Bars, sample
from vicinal.api.report.run import subject
from vicinal.api.report.scores import merit
from vicinal.api.trials import Trained
from vicinal.files import PathLike

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_FOLDS = 20


def write_comparison(
    path: PathLike, table: "DataFrame", by_fold: "DataFrame", latest: Trained
) -> None:
    """The tables are those of `compare.csv` and `folds.csv`. `latest` says what the data is."""
    metric, ranked = table["metric"].iloc[0], table.to_dict("records")
    ranked.sort(key=lambda row: -np.nan_to_num(merit(row["mean"], metric), nan=-np.inf))
    folds = by_fold.pivot(index="fold", columns="method", values=metric)
    shown = folds.iloc[sample(len(folds), _MOST_FOLDS)]
    bars = [
        Bar(row["method"], "", row["mean"], not place, None, shown[row["method"]].dropna().tolist())
        for place, row in enumerate(ranked)
    ]
    scores = by_fold.drop(columns=["fold", "seconds"])
    names = [name for name in scores if name != "method" and "/" not in name]
    means = scores.groupby("method")[names].mean().to_dict("index")
    write_page(
        path,
        "comparison.html",
        title=subject(latest.model),
        metric=metric,
        ranked=ranked,
        bars=Bars(metric, bars),
        verdict=_verdict(folds[[row["method"] for row in ranked]].dropna(), metric),
        fold_count=len(folds),
        folds=shown.to_dict("index"),
        names=sorted(names, key=lambda name: name != metric),
        means=[(row["method"], means[row["method"]]) for row in ranked],
        # Each fold has a split of its own.
        described={name: content for name, content in latest.described.items() if name != "split"},
    )


def _verdict(folds: "DataFrame", metric: str) -> str:
    """`folds` has a column for each method, best first."""
    if folds.shape[1] < 2 or not len(folds):
        return ""
    first, second = folds.columns[:2]
    wins = sum(merit(gap, metric) > 0 for gap in folds[first] - folds[second])
    if wins == len(folds):
        return f"{first} beats the runner-up, {second}, in all {wins} folds."
    return (
        f"{first} beats the runner-up, {second}, in {wins} of {len(folds)} folds, so their order "
        "could change on other data."
    )
