"""How training has gone so far, and what early stopping makes of it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from vicinal.training.schedule import Schedule


class Validation(NamedTuple):
    loss: float
    score: float
    """Higher is better."""


@dataclass
class History:
    train_loss: list[float] = field(default_factory=list)
    validation: list[Validation] = field(default_factory=list)
    best_epoch: int = 0
    last_gain: int = 0
    lowest_loss: float = math.inf
    highest_score: float = -math.inf
    finished: bool = False
    interrupted: bool = False

    def would_be_best(self, result: Validation, schedule: Schedule) -> bool:
        def rank(of: Validation) -> tuple[float, float]:
            return 0 if schedule.monitor == "loss" else of.score, -of.loss

        if schedule.monitor == "none":
            return True
        return not self.best_epoch or rank(result) > rank(self.validation[self.best_epoch - 1])

    def record(self, train_loss: float, result: Validation, schedule: Schedule) -> None:
        best = self.would_be_best(result, schedule)
        self.train_loss.append(train_loss)
        self.validation.append(result)
        epoch = len(self.validation)
        if best:
            self.best_epoch = epoch
        if result.loss < self.lowest_loss or result.score > self.highest_score:
            self.lowest_loss = min(self.lowest_loss, result.loss)
            self.highest_score, self.last_gain = max(self.highest_score, result.score), epoch
        self.finished = epoch >= schedule.epochs or epoch - self.last_gain >= schedule.patience
