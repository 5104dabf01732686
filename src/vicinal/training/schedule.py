"""The options of training, which every method takes."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from vicinal.errors import InputError
from vicinal.options import Options, option
from vicinal.sampling.neighbours import Replace


@dataclass(frozen=True, kw_only=True)
class Schedule(Options):
    epochs: int = option(300, "the most passes over the training data", least=1)
    patience: int = option(40, "stop after this many epochs with no better validation", least=1)
    monitor: Literal["loss", "score", "auc", "none"] = option(
        "loss",
        "keep the epoch with the best validation loss, accuracy (error, for numbers) or AUC; or the last",
    )
    lr: float = option(0.01, "Adam's learning rate", least=0)
    lr_decay: Literal["none", "cosine"] = option("none", "how the rate falls over `epochs`")
    weight_decay: float = option(0.0, "L2 penalty, added to the gradient", least=0)
    decayed: Literal["all", "first"] = option(
        "all", "penalise every parameter, or only the first weight matrix"
    )
    clip: float = option(0.0, "largest gradient norm; 0 for no limit", least=0)
    batch_size: int = option(0, "items in a batch; 0 is 32 graphs or 1,024 sampled nodes", least=0)
    batching: Literal["auto", "full", "sampled"] = option(
        "auto", "nodes: train on the whole graph at once, or on sampled mini-batches"
    )
    fanout: str = option("15,10,5,3", "neighbours sampled at each hop; the last number repeats")
    replace: Replace = option("never", "when neighbours are sampled with replacement")
    weighted: bool = option(False, "sample neighbours in proportion to the edge weights")
    inductive: bool = option(False, "nodes: hide validation and test nodes during training")
    normalise_rows: bool = option(False, "scale each node's features to sum to 1")
    ids: Literal["none", "featureless", "auto", "all"] = option(
        "none", "which nodes learn a vector of their own; auto is all, unless features are many"
    )
    averaging: float = option(
        0.0, "validate and keep a moving average of the weights, with this decay", least=0, below=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"[\[(]?\s*((-1|\d{1,6})([,\s]+|(?=[\])]|$)))+[\])]?", self.fanout):
            raise InputError(
                f"fanout must be whole numbers such as 15,10,5 (-1 keeps all), not {self.fanout!r}."
            )

    def fanouts(self, hops: int) -> list[int]:
        given = list(map(int, re.findall(r"-?\d+", self.fanout)))
        return (given + given[-1:] * hops)[:hops]

    def rate(self, epoch: int) -> float:
        if self.lr_decay == "none":
            return self.lr
        return self.lr * (1 + math.cos(math.pi * epoch / self.epochs)) / 2


@dataclass(frozen=True, kw_only=True)
class LinkSchedule(Schedule):
    dimension: int = option(64, "links: width of the embeddings", least=1, most=16384)
    decoder: Literal["auto", "dot", "distmult", "complex"] = option(
        "auto", "links: auto is complex if directed, distmult for several relations, and else dot"
    )
    loss: Literal["logistic", "uniform", "exact", "margin"] = option(
        "logistic",
        "links: cross-entropy against links with one end redrawn, uniform pairs or all pairs; or a margin",
    )
    margin: float = option(1.0, "links: by how much a link should outscore a negative", least=0)
    shared_negatives: int = option(
        100, "margin loss: negatives that a batch shares", least=1, most=10**4
    )
    hard_negatives: int = option(
        0, "margin loss: hard ones for a link, by the end", least=0, most=100
    )
    hard_from: int = option(
        20, "the first rank by random walks that they come from", least=1, most=1000
    )
    hard_to: int = option(100, "the last such rank", least=1, most=1000)


def schedule_for(task: str) -> type[Schedule]:
    return LinkSchedule if task == "link" else Schedule
