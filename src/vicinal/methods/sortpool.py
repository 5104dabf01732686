from dataclasses import dataclass, replace
from typing import Self

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.methods import (
    GRAPH_SCHEDULE,
    Method,
    MethodOptions,
    Shape,
)
from vicinal.methods.assembly import usual_size
from vicinal.methods.protocols import on_folds
from vicinal.options import option

_LEAST_K = 10


@dataclass(frozen=True, kw_only=True)
class SortPoolOptions(MethodOptions):
    hidden: int = option(32, "width of all convolutions but the last", least=1, most=16384)
    layers: int = option(4, "convolutions, the last of width 1", least=1, most=100)
    k: int = option(0, "nodes kept, at least 10; 0 is the 60th percentile", least=0, most=10**5)
    dropout: float = option(0.5, "dropout rate after the dense layer", least=0, below=1)

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        return replace(self, k=self.k or max(_LEAST_K, usual_size(inputs)))


def _build(shape: Shape, options: SortPoolOptions) -> nn.DGCNN:
    k = max(_LEAST_K, options.k or 30)
    return nn.DGCNN(shape.inputs, shape.outputs, k, options.hidden, options.layers, options.dropout)


METHOD = Method(
    name="sortpool",
    summary="DGCNN: sort the nodes by a learned score, then a 1-D CNN",
    paper="Zhang et al. 2018, An End-to-End Deep Learning Architecture for Graph Classification",
    options=SortPoolOptions,
    build=_build,
    defaults={"graph": GRAPH_SCHEDULE},
    recipes=(
        on_folds("nci1", 74.44, "10 folds, at a fixed last epoch", {"epochs": 60, "lr": 0.003}),
        on_folds(
            "proteins", 75.54, "10 folds, at a fixed last epoch", {"epochs": 20, "monitor": "loss"}
        ),
    ),
)
