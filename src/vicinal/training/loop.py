"""Epochs, early stopping, and keeping the best weights."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from vicinal.errors import InputError
from vicinal.nn import Network
from vicinal.training.adam import Adam
from vicinal.training.checkpoints import Checkpoint, Progress
from vicinal.training.history import History, Validation
from vicinal.training.schedule import Schedule
from vicinal.training.team import ALONE, Team

Loss = tuple[Tensor | None, float]
"""The mean loss on this process's share of a batch, if it has one, and how many terms that has."""


class Objective(Protocol):
    def losses(self, net: Any, rng: np.random.Generator, done: float) -> Iterator[Loss]:
        """One for each batch of an epoch. The weights are updated between them.

        `done` is the share of the most epochs that lie behind.
        """

    def validate(self, net: Any) -> Validation: ...


def train(
    net: Network,
    objective: Objective,
    schedule: Schedule,
    seed: int,
    on_epoch: Callable[[History], None] = lambda history: None,
    team: Team = ALONE,
    checkpoint: Checkpoint | None = None,
    pause: int = 0,
) -> History:
    """Leave `net` in evaluation mode with the weights of its best epoch.

    A process that works alone does so even after Ctrl-C. With `pause`, training stops after that
    epoch, and can go on from the checkpoint.
    """
    progress = Progress(net, Adam(net, schedule), np.random.default_rng(seed))
    if checkpoint:
        checkpoint.resume(progress)
    history = progress.history
    try:
        while not (history.finished or 0 < pause <= len(history.validation)):
            if team.size > 1:
                # Each process drops units of its own, and a checkpoint need not hold their states.
                own = np.random.SeedSequence([seed, len(history.validation), team.rank])
                torch.manual_seed(int(own.generate_state(1)[0]))
            train_loss = _epoch(progress, objective, schedule, team)
            net.eval()
            with torch.no_grad(), progress.optimiser.averaged():
                unwatched = schedule.monitor == "none"
                result = (
                    Validation(train_loss, len(history.validation))
                    if unwatched
                    else objective.validate(net)
                )
                if not math.isfinite(result.loss):
                    break
                if history.would_be_best(result, schedule):
                    progress.best = {name: own.clone() for name, own in net.state_dict().items()}
            history.record(train_loss, result, schedule)
            if checkpoint:
                checkpoint.keep(progress, pause)
            on_epoch(history)
    except KeyboardInterrupt:
        if not history.best_epoch or team.size > 1:
            raise
        history.interrupted = True
    if not history.best_epoch:
        raise InputError("Training diverged in its first epoch. Try a lower rate: --set lr=0.001.")
    net.load_state_dict(progress.best)
    net.eval()
    return history


@torch.enable_grad()
def _epoch(progress: Progress, objective: Objective, schedule: Schedule, team: Team) -> float:
    net, optimiser = progress.net.train(), progress.optimiser
    rate, losses = schedule.rate(epoch := len(progress.history.validation)), []
    for loss, terms in objective.losses(net, progress.rng, epoch / schedule.epochs):
        if loss is not None:
            (loss + net.penalty()).backward()
            losses.append(loss.detach())
        team.average_gradients(optimiser.parameters, terms)
        optimiser.step(rate)
    team.average_buffers(net)
    return float(torch.stack(losses).mean()) if losses else math.nan
