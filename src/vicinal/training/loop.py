"""Epochs, early stopping, and keeping the best weights."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.nn import Network
from vicinal.training.adam import Adam
from vicinal.training.schedule import Schedule


class Validation(NamedTuple):
    loss: float
    score: float
    """Higher is better."""


class Objective(Protocol):
    def losses(self, net: Network, rng: np.random.Generator) -> Iterator[Tensor]:
        """The loss of each batch of one epoch. The weights are updated between them."""

    def validate(self, net: Network) -> Validation: ...


@dataclass
class History:
    train_loss: list[float] = field(default_factory=list)
    validation: list[Validation] = field(default_factory=list)
    best_epoch: int = 0
    interrupted: bool = False


def train(
    net: Network,
    objective: Objective,
    schedule: Schedule,
    seed: int,
    on_epoch: Callable[[History], None] = lambda history: None,
) -> History:
    """Leave `net` in evaluation mode with the weights of its best epoch, even after Ctrl-C."""
    history, optimiser, rng = History(), Adam(net, schedule), np.random.default_rng(seed)
    best: tuple[tuple[float, float], int, dict[str, Tensor]] | None = None
    lowest, highest, last_gain = math.inf, -math.inf, 0
    try:
        for epoch in range(1, schedule.epochs + 1):
            net.train()
            losses = []
            with torch.enable_grad():
                for loss in objective.losses(net, rng):
                    (loss + net.penalty()).backward()
                    optimiser.step(schedule.rate(epoch - 1))
                    losses.append(loss.detach())
            net.eval()
            with torch.no_grad():
                result = objective.validate(net)
            if not math.isfinite(result.loss):
                break
            rank = (result.score if schedule.monitor == "score" else 0, -result.loss)
            if best is None or rank > best[0]:
                best = (
                    rank,
                    epoch,
                    {name: value.clone() for name, value in net.state_dict().items()},
                )
                history.best_epoch = epoch
            if result.loss < lowest or result.score > highest:
                lowest, highest, last_gain = (
                    min(lowest, result.loss),
                    max(highest, result.score),
                    epoch,
                )
            history.train_loss.append(float(torch.stack(losses).mean()))
            history.validation.append(result)
            on_epoch(history)
            if epoch - last_gain >= schedule.patience:
                break
    except KeyboardInterrupt:
        if best is None:
            raise
        history.interrupted = True
    if best is None:
        raise InputError("Training diverged in its first epoch. Try a lower rate: --set lr=0.001.")
    history.best_epoch = best[1]
    net.load_state_dict(best[2])
    net.eval()
    return history
