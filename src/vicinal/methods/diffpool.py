from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.methods import (
    GRAPH_SCHEDULE,
    Method,
    MethodOptions,
    Shape,
)
from vicinal.methods.protocols import on_folds
from vicinal.options import option


@dataclass(frozen=True, kw_only=True)
class DiffPoolOptions(MethodOptions):
    hidden: int = option(64, "width of each layer", least=1, most=16384)
    layers: int = option(3, "layers in each block", least=1, most=100)
    levels: int = option(1, "times to pool", least=1, most=10)
    ratio: float = option(0.1, "clusters for each node of the level before", least=0, most=1)
    clusters: int = option(
        0, "clusters at the first level; 0 is `ratio` of the largest graph", least=0, most=4096
    )
    link_weight: float = option(1.0, "weight of the link loss", least=0)
    entropy_weight: float = option(0.1, "weight of the entropy loss", least=0)
    dropout: float = option(0.0, "dropout rate before the last layer", least=0, below=1)

    def settled(self, inputs: Inputs, shape: Shape) -> Self:
        largest = int(np.diff(inputs.graph.offsets).max())
        return replace(self, clusters=self.clusters or max(2, round(self.ratio * largest)))


def _build(shape: Shape, options: DiffPoolOptions) -> nn.DiffPool:
    first = options.clusters or 10
    return nn.DiffPool(
        shape.inputs,
        shape.outputs,
        [max(1, round(first * options.ratio**level)) for level in range(options.levels)],
        options.hidden,
        options.layers,
        link_weight=options.link_weight,
        entropy_weight=options.entropy_weight,
        dropout=options.dropout,
    )


METHOD = Method(
    name="diffpool",
    summary="Differentiable pooling: learned soft clusters, level by level",
    paper="Ying et al. 2018, Hierarchical Graph Representation Learning with Differentiable Pooling",
    options=DiffPoolOptions,
    build=_build,
    defaults={"graph": GRAPH_SCHEDULE | {"hidden": 32, "layers": 2, "clip": 2}},
    recipes=(
        on_folds(
            "proteins",
            76.25,
            "10 folds; the best epoch of the held-out curve",
            {"epochs": 15, "clusters": 16, "batch_size": 32, "monitor": "loss"},
        ),
    ),
)
