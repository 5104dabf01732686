"""How a network's output columns stand for the targets: their loss, metrics and predictions."""

from itertools import accumulate, compress, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import ops
from vicinal.data.targets import Amount, Classes, Labels, Target
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.tasks import metrics
from vicinal.tasks.metrics import Metrics


def _width(target: Target) -> int:
    """A number and a choice of two classes take one column; other classes and labels one each."""
    if isinstance(target, Classes):
        return 1 if len(target.classes) == 2 else len(target.classes)
    return len(target.labels) if isinstance(target, Labels) else 1


class Heads:
    """The targets' columns, side by side. Blank targets take no part in a loss or a metric."""

    def __init__(self, targets: list[Target]) -> None:
        self.targets = targets
        bounds = [0, *accumulate(map(_width, targets))]
        self.width, self._spans = bounds[-1], [slice(*pair) for pair in pairwise(bounds)]
        # Many binary or numeric targets share one call to their loss.
        self._binary: list[int] = []
        self._numeric: list[int] = []
        self._choices: list[slice] = []
        for target, span in zip(targets, self._spans, strict=True):
            if isinstance(target, Classes) and len(target.classes) > 2:
                self._choices.append(span)
            else:
                shared = self._numeric if isinstance(target, Amount) else self._binary
                shared.extend(range(span.start, span.stop))

    @property
    def numeric(self) -> list[int]:
        """The output columns that are numbers."""
        return self._numeric

    def truth(self, values: list[Array]) -> Tensor:
        """What `loss` takes: the binary columns, the standardised numbers, then the classes."""
        binary: list[Array] = []
        numeric: list[Array] = []
        choices: list[Array] = []
        for target, span, y in zip(self.targets, self._spans, values, strict=True):
            if isinstance(target, Amount):
                numeric.append((y - target.mean) / target.deviation)
            else:
                (choices if span in self._choices else binary).append(y)
        return torch.from_numpy(np.hstack([*binary, *numeric, *choices], dtype=np.float32))

    def by_column(self, truth: Tensor) -> tuple[Array, list[int]]:
        """What each output column should say, as 0, 1 or a number, and which columns are numbers."""
        y, shared = truth.numpy(), [*self._binary, *self._numeric]
        columns = np.empty((len(y), self.width))
        columns[:, shared] = y[:, : len(shared)]
        for codes, span in zip(y[:, len(shared) :].T[:, :, None], self._choices, strict=True):
            columns[:, span] = np.where(
                np.isnan(codes), np.nan, codes == np.arange(span.stop - span.start)
            )
        return columns, self._numeric

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """The mean over filled cells of the cross-entropy or the squared error."""
        known, y = ~truth.isnan(), truth.nan_to_num(nan=-1)
        sums, place = [], 0
        for columns, measure in (
            (self._binary, F.binary_cross_entropy_with_logits),
            (self._numeric, F.mse_loss),
        ):
            if columns:
                own = outputs if len(columns) == self.width else take(outputs.T, columns).T
                cells = slice(place, place := place + len(columns))
                sums.append((measure(own, y[:, cells], reduction="none") * known[:, cells]).sum())
        for offset, span in enumerate(self._choices, place):
            own = outputs if len(self.targets) == 1 else outputs[:, span]
            sums.append(ops.cross_entropy(own, y[:, offset]))
        return sum(sums[1:], sums[0]) / known.sum().clamp(min=1)

    def estimates(self, outputs: Tensor) -> list[Array]:
        """For each target, the probabilities of its classes or labels, or its value."""
        estimates = []
        for target, span in zip(self.targets, self._spans, strict=True):
            own = outputs[:, span].cpu().double()
            if isinstance(target, Amount):
                own = own * target.deviation + target.mean
            elif isinstance(target, Labels):
                own = own.sigmoid()
            else:
                own = (F.pad(own, (1, 0)) if own.shape[1] == 1 else own).softmax(dim=1)
            estimates.append(own.numpy())
        return estimates

    def constant(self, values: list[Array], rows: int) -> list[Array]:
        """The estimates of a model that knows only how the targets were distributed."""
        estimates = []
        for target, y in zip(self.targets, values, strict=True):
            known = y[~np.isnan(y[:, 0])]
            if isinstance(target, Classes):
                known = known == np.arange(len(target.classes))
            estimates.append(np.tile(known.sum(axis=0) / max(len(known), 1), (rows, 1)))
        return estimates

    def metrics(self, estimates: list[Array], values: list[Array]) -> Metrics:
        """With several targets: each metric's mean over them, then `<target>/<metric>`."""
        each: dict[str, Metrics] = {}
        for target, estimate, y in zip(self.targets, estimates, values, strict=True):
            if (known := ~np.isnan(y[:, 0])).any():
                each[target.column] = _metrics(target, estimate[known], y[known])
        names = dict.fromkeys(name for own in each.values() for name in own)
        scores = {n: metrics.mean([own.get(n, np.nan) for own in each.values()]) for n in names}
        if len(self.targets) > 1:
            scores |= {f"{t}/{n}": value for t, own in each.items() for n, value in own.items()}
        return {name: value for name, value in scores.items() if np.isfinite(value)}

    def columns(self, estimates: list[Array]) -> dict[str, Any]:
        """The prediction columns, in the user's class names and units."""
        columns: dict[str, Any] = {}
        for target, estimate in zip(self.targets, estimates, strict=True):
            names: list[str] = []
            guess: Any = estimate[:, 0]
            if isinstance(target, Classes):
                names, guess = target.classes, target.names(estimate.argmax(axis=1))
            elif isinstance(target, Labels):
                names = target.labels
                guess = [target.separator.join(compress(names, row)) for row in estimate > 0.5]
            columns[f"{target.column}_pred"] = guess
            for place, name in enumerate(names):
                columns[f"{target.column}_prob_{name}"] = estimate[:, place].astype(np.float32)
        return columns


def _metrics(target: Target, estimate: Array, y: Array) -> Metrics:
    if isinstance(target, Classes):
        return metrics.of_classes(y[:, 0], estimate)
    if isinstance(target, Labels):
        return metrics.of_labels(y, estimate)
    return metrics.of_numbers(y[:, 0], estimate[:, 0])
