"""The model's scores beside those of its baselines."""

from dataclasses import dataclass
from typing import Self

from vicinal.api.report import words
from vicinal.api.report.plots import Bar, Bars
from vicinal.api.report.uncertainty import interval
from vicinal.api.trials import Trained
from vicinal.tasks.metrics import LOWER_IS_BETTER, Metrics


def merit(value: float, metric: str) -> float:
    """A score, turned so that higher is better."""
    return -value if metric in LOWER_IS_BETTER else value


@dataclass(frozen=True)
class Scores:
    """
    Attributes:
        part: The rows that they were measured on: `test` or, without any, `validation`.
        baselines: Best first.
    """

    method: str
    part: str
    metric: str
    own: Metrics
    span: tuple[float, float] | None
    baselines: dict[str, Metrics]

    @classmethod
    def of(cls, trained: Trained) -> Self | None:
        """None if nothing was scored."""
        model, metrics = trained.model, trained.model.metrics
        part = "test" if metrics.get("test") else "validation"
        if model.learns_embeddings or not (own := metrics.get(part)):
            return None
        metric = metrics["main_metric"]
        metric = metric if metric in own else next(iter(own))
        baselines = [
            (name, scores[part])
            for name, scores in metrics.get("baselines", {}).items()
            if name != model.method and metric in scores.get(part, {})
        ]
        baselines.sort(key=lambda pair: -merit(pair[1][metric], metric))
        return cls(model.method, part, metric, own, interval(trained, metric), dict(baselines))

    @property
    def value(self) -> float:
        return self.own[self.metric]

    @property
    def names(self) -> list[str]:
        """The metrics of the whole model, not those of one target, with the main one first."""
        return list(dict.fromkeys([self.metric, *(name for name in self.own if "/" not in name)]))

    @property
    def bars(self) -> Bars:
        others = [
            Bar(name, words.BASELINES.get(name, "a baseline"), scores[self.metric])
            for name, scores in self.baselines.items()
        ]
        ours = Bar(self.method, "this model", self.value, True, self.span)
        return Bars(self.metric, [ours, *others])

    @property
    def verdict(self) -> str:
        if not self.baselines:
            return "No baseline was scored, so there is nothing to measure this against."
        name, scores = next(iter(self.baselines.items()))
        rival = scores[self.metric]
        other = f"the best baseline, {name} ({words.score(rival, self.metric)})"
        if rival == self.value:
            return f"The model scores the same as {other}."
        if self.span and self.span[0] <= rival <= self.span[1]:
            return f"This test cannot tell the model apart from {other}."
        ahead = merit(self.value, self.metric) > merit(rival, self.metric)
        return f"The model does {'better' if ahead else 'worse'} than {other}."
