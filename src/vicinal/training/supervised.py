"""Learning from labelled items."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vicinal.data.splits import Split
from vicinal.graph.arrays import Array, sent
from vicinal.graph.inputs import take
from vicinal.nn import Network
from vicinal.tasks import Batch
from vicinal.tasks.heads import Heads
from vicinal.training.history import Validation
from vicinal.training.loop import Loss
from vicinal.training.samplers import Sampler
from vicinal.training.team import ALONE, Team


class Supervised:
    """It is never shown the test items. With no validation items, the training ones stand in.

    `watcher` makes the validation batches, with the same draws in every epoch.
    """

    def __init__(
        self,
        heads: Heads,
        values: list[Array],
        split: Split,
        sampler: Sampler,
        watcher: Sampler,
        team: Team = ALONE,
        by_auc: bool = False,
    ) -> None:
        self.heads, self.sampler, self.watcher, self.team = heads, sampler, watcher, team
        self.scores = ("auc",) * by_auc + ("accuracy", "micro_f1")
        self.train_items, self.truth = split.train, heads.truth(values)
        self.watched = split.validation if len(split.validation) else split.train
        self.watched_truth = take(self.truth, self.watched)
        self.watched_values = [y[self.watched] for y in values]
        # A batch may hold any item, but only training items show it their targets.
        hidden = np.ones(len(self.truth), bool)
        hidden[split.train] = False
        self.truth.numpy()[hidden] = np.nan
        self.filled = (~self.truth.isnan()).sum(dim=1).numpy()

    @cached_property
    def _kept(self) -> list[Batch | None]:
        return [] if self.watcher.random else list(self._watched_batches())

    def _watched_batches(self) -> Iterator[Batch | None]:
        return self.watcher.batches(self.team.share(self.watched), np.random.default_rng(0))

    def losses(self, net: Network, rng: np.random.Generator, done: float) -> Iterator[Loss]:
        for batch in self.sampler.batches(rng.permutation(self.train_items), rng, self.team):
            if batch is None:
                yield None, 0
                continue
            outputs = batch.run(net.outputs_of)
            truth = sent(take(self.truth, batch.items), outputs.device)
            yield self.heads.loss(outputs, truth), float(self.filled[batch.items].sum())

    def validate(self, net: Network) -> Validation:
        batches = self._kept or self._watched_batches()
        shares = self.team.gather(lambda: [b.run(net.outputs_of).cpu() for b in batches if b])
        return self.score(torch.cat([rows for share in shares for rows in share]))

    def score(self, outputs: Tensor) -> Validation:
        """How good these outputs for the `watched` items are."""
        loss = float(self.heads.loss(outputs, self.watched_truth))
        metrics = self.heads.metrics(self.heads.estimates(outputs), self.watched_values)
        return Validation(
            loss, next((metrics[name] for name in self.scores if name in metrics), -loss)
        )
