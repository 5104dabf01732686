"""How the page names metrics and baselines, and how it writes numbers."""

import math

from vicinal.tasks.metrics import LOWER_IS_BETTER

_METRICS = {
    "accuracy": ("Accuracy", "The share of rows that get the right class."),
    "balanced_accuracy": (
        "Balanced accuracy",
        "The share of each class that is found, averaged so that rare classes count equally.",
    ),
    "macro_f1": ("Macro F1", "Weighs misses and false alarms, with each class counting equally."),
    "micro_f1": ("Micro F1", "Weighs misses and false alarms over all labels."),
    "auc": (
        "ROC AUC",
        "How often a true case is ranked above a false one. 0.5 is chance.",
    ),
    "ap": ("Average precision", "How much of the top of the ranking is true cases."),
    "rmse": ("RMSE", "The typical error, in the target's units. Large errors count for more."),
    "mae": ("MAE", "The average error, in the target's units."),
    "r2": ("R²", "The share of the variation that is explained."),
    "mrr": ("MRR", "The average of 1 / rank, when the true partner is ranked among all nodes."),
    "hits@10": ("Hits at 10", "How often the true partner is among the first ten of all nodes."),
}
_SHARES = {"accuracy", "balanced_accuracy", "hits@10"}
BASELINES = {
    "constant": "always the same answer",
    "mlp": "a network without the graph",
    "forest": "trees without the graph",
    "adamic_adar": "counts shared neighbours",
    "popularity": "favours nodes with many links",
    "biases": "users' and items' usual ratings",
}
MISSING = "\N{EN DASH}"


def metric_name(metric: str) -> str:
    return _METRICS[metric][0] if metric in _METRICS else metric.replace("_", " ")


def meaning(metric: str) -> str:
    told = _METRICS[metric][1] if metric in _METRICS else ""
    return f"{told} {'Lower' if metric in LOWER_IS_BETTER else 'Higher'} is better.".strip()


def number(value: float | None) -> str:
    """Three significant digits or more, and an exponent only at the extremes."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.2e}"
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def percent(value: float | None, decimals: int = 0) -> str:
    return MISSING if value is None or not math.isfinite(value) else f"{value:.{decimals}%}"


def score(value: float | None, metric: str) -> str:
    if metric in _SHARES:
        return percent(value, 1)
    if value is None or not abs(value) < 100 or metric in LOWER_IS_BETTER:
        return number(value)
    return f"{value:z.3f}"


def short(text: object, most: int = 60) -> str:
    whole = str(text)
    return whole if len(whole) <= most else whole[: most - 1] + "…"
