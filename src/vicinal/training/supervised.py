"""Learning from labelled items."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.data.splits import Split
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Network
from vicinal.tasks import Batch, Task
from vicinal.tasks.heads import Heads
from vicinal.training.loop import Validation

Sampler = Callable[[Array, np.random.Generator], Iterator[Batch]]
"""Gives one epoch's batches for some shuffled training items."""


class Supervised:
    """It is never shown the test items. With no validation items, the training ones stand in."""

    def __init__(
        self,
        task: Task,
        heads: Heads,
        prepared: Any,
        values: list[Array],
        split: Split,
        sampler: Sampler,
    ) -> None:
        self.heads, self.sampler, self.train_items = heads, sampler, split.train
        self.truth = heads.truth(values)
        watched = split.validation if len(split.validation) else split.train
        self.watched = list(task.fixed_batches(prepared, watched))
        self.watched_truth = take(self.truth, watched)
        self.watched_values = [y[watched] for y in values]

    def losses(self, net: Network, rng: np.random.Generator) -> Iterator[Tensor]:
        for batch in self.sampler(rng.permutation(self.train_items), rng):
            outputs = batch.run(net.outputs_of)
            yield self.heads.loss(outputs, take(self.truth, batch.items).to(outputs.device))

    def validate(self, net: Network) -> Validation:
        outputs = torch.cat([batch.run(net.outputs_of) for batch in self.watched]).cpu()
        loss = float(self.heads.loss(outputs, self.watched_truth))
        metrics = self.heads.metrics(self.heads.estimates(outputs), self.watched_values)
        return Validation(loss, metrics.get("accuracy", metrics.get("micro_f1", -loss)))
