from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from vicinal import nn, scratch
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.blocks import Cut, full_cut
from vicinal.graph.inputs import take_features
from vicinal.graph.sparse import moved, stored_values
from vicinal.methods import Method, Recipe, Shape
from vicinal.methods.fastgcn import SampledGCNOptions
from vicinal.nn.sampled_gcn import ControlledBatch
from vicinal.ops import constants
from vicinal.options import option
from vicinal.sampling import NeighborSampler
from vicinal.tasks import Batch
from vicinal.training import Sampler


@dataclass(frozen=True, kw_only=True)
class VRGCNOptions(SampledGCNOptions):
    neighbours: int = option(
        2, "nodes sampled for each node, which counts itself", least=2, most=10**6
    )
    estimator: Literal["cvd", "cv"] = option("cvd", "whether dropout's noise is estimated apart")


def _build(shape: Shape, options: VRGCNOptions) -> nn.VRGCN:
    return nn.VRGCN(shape.inputs, shape.outputs, options.estimator == "cvd", **options.sizes)


def _sampler(
    options: VRGCNOptions, network: nn.VRGCN, inputs: Inputs, device: torch.device, size: int
) -> Sampler:
    graph, hops = inputs.graph, options.layers - 1
    neighbours = NeighborSampler(graph, [options.neighbours - 1] * hops)
    aggregated, shape = constants.aggregated(graph, inputs.x), (graph.num_nodes, options.hidden)
    # Histories lie with the features: on the device if those fit there.
    place = stored_values(inputs.x).device
    network.remember(
        [torch.from_numpy(scratch.zeros(shape, np.float32, hops)).to(place) for _ in range(hops)]
    )

    def draw(items: Array, key: int) -> Batch:
        blocks = neighbours.sample(items, key)
        nodes = blocks.input_nodes.numpy()
        layers = [
            (Cut(own, nodes[: own.num_src], nodes[:0]), full_cut(graph, nodes[: own.num_dst]))
            for own in blocks
        ]
        return Batch(
            ControlledBatch(moved(take_features(aggregated, nodes), device), layers), items
        )

    return Sampler(draw, size)


_CITATION = {
    "hidden": 32,
    "dropout": 0.5,
    "input_dropout": 0.5,
    "normalise_rows": True,
    "lr": 0.01,
    "weight_decay": 5e-4,
    "decayed": "first",
    "batch_size": 1000,
    "epochs": 200,
    "patience": 200,
}

METHOD = Method(
    name="vrgcn",
    summary="GCN trained on two neighbours, with each node's last activations as a control variate",
    paper="Chen, Zhu and Song 2018, Stochastic Training of Graph Convolutional Networks with "
    "Variance Reduction",
    options=VRGCNOptions,
    build=_build,
    sampler=_sampler,
    defaults={"node": {"input_dropout": 0.2, "weight_decay": 5e-5}},
    recipes=tuple(
        Recipe(
            dataset,
            paper,
            "public split; the exact model, which the paper says it matches",
            _CITATION,
        )
        for dataset, paper in (("cora", 81.9), ("pubmed", 78.9))
    ),
)
