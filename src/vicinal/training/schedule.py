"""The options of training, which every method takes."""

import math
from dataclasses import dataclass
from typing import Literal

from vicinal.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Schedule(Options):
    epochs: int = option(300, "the most passes over the training data", least=1)
    patience: int = option(40, "stop after this many epochs with no better validation", least=1)
    monitor: Literal["loss", "score"] = option(
        "loss", "keep the epoch with the best validation loss, or accuracy (error, for numbers)"
    )
    lr: float = option(0.01, "Adam's learning rate", least=0)
    lr_decay: Literal["none", "cosine"] = option("none", "how the rate falls over `epochs`")
    weight_decay: float = option(0.0, "L2 penalty, added to the gradient", least=0)
    decayed: Literal["all", "first"] = option(
        "all", "penalise every parameter, or only the first weight matrix"
    )
    clip: float = option(0.0, "largest gradient norm; 0 for no limit", least=0)
    batch_size: int = option(32, "graphs in a batch", least=1)
    normalise_rows: bool = option(False, "scale each node's features to sum to 1")

    def rate(self, epoch: int) -> float:
        if self.lr_decay == "none":
            return self.lr
        return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
