"""What a user should know about a run's scores."""

from typing import Any

from vicinal.api.trials import Trained
from vicinal.tasks.metrics import LOWER_IS_BETTER

_CHANCE_ERROR = 0.45
_LEAST_GAIN = 0.02
"""As a share of the baseline's error."""


def notes(trained: Trained, metric: str, baselines: dict[str, Any]) -> list[str]:
    """Judged on the validation and test rows together."""
    model = trained.model

    def error(scores: dict[str, Any]) -> float | None:
        found = [scores[part][metric] for part in ("validation", "test") if metric in scores[part]]
        mean = sum(found) / len(found) if found else None
        return mean if mean is None or metric in LOWER_IS_BETTER else 1 - mean

    if (own := error(model.metrics)) is None:
        return []
    if model.task == "link" and own > _CHANCE_ERROR:
        return ["The model hardly tells links from other pairs, so its ranking means little."]
    unbeaten = [
        name
        for name, scores in baselines.items()
        if own >= (1 - _LEAST_GAIN) * (error(scores) or 0)
    ]
    said = ["The model does no better than always giving the same answer."] * (
        "constant" in unbeaten
    )
    if {"mlp", "forest"} & set(unbeaten) and model.method not in ("mlp", "forest", "kernel-ridge"):
        said.append(f"The graph adds nothing here: a model without it has about as good {metric}.")
    rules = [name for name in unbeaten if name not in ("constant", "mlp", "forest")]
    return said + [
        f"The simple rule {name} has about as good {metric}, or better." for name in rules
    ]
