"""What `train` prints."""

from typing import Any

from vicinal.text import as_text, columns

_WITHOUT_GRAPH = "constant", "mlp", "forest"


def run_summary(metrics: dict[str, Any]) -> str:
    parts = []
    if board := metrics.get("leaderboard"):
        titles = ["candidate", "epochs", f"validation {metrics['main_metric']}", "weight", ""]
        keys = "candidate", "epochs", "validation_score", "weight", "outcome"
        parts += [columns([titles, *([row[key] or "" for key in keys] for row in board)])]
        parts += ["\n".join(metrics["why"])]
    if weights := metrics.get("meta_path_weights"):
        parts.append(as_text({"weights of the meta-paths": weights}))
    return "\n\n".join([*parts, _scores(metrics), *metrics["notes"]])


def _scores(metrics: dict[str, Any]) -> str:
    names = [name for name in metrics["test"] or metrics["validation"] if "/" not in name]
    scored = {
        (metrics["method"], part): metrics[part] for part in ("validation", "test") if metrics[part]
    }
    for name, scores in metrics["baselines"].items():
        if name != metrics["method"]:
            scored[name + " (no graph)" * (name in _WITHOUT_GRAPH), "test"] = scores["test"]
    rows = [[*label, *(scores.get(name, "") for name in names)] for label, scores in scored.items()]
    return columns([["", "", *names], *rows])
