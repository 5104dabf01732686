from dataclasses import dataclass
from typing import Any

import torch

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.blocks import after_aggregation
from vicinal.methods import Method, MethodOptions, Recipe
from vicinal.ops import constants
from vicinal.options import option
from vicinal.sampling import LayerSampler
from vicinal.tasks import Batch
from vicinal.training import Sampler


@dataclass(frozen=True, kw_only=True)
class SampledGCNOptions(MethodOptions):
    hidden: int = option(64, "width of the hidden layers", least=1, most=16384)
    layers: int = option(2, "number of convolutions", least=2, most=100)
    dropout: float = option(0.5, "dropout rate after each hidden layer", least=0, below=1)
    input_dropout: float = option(0.0, "dropout rate on the aggregated features", least=0, below=1)
    bias: bool = option(False, "add a bias after propagation")

    @property
    def sizes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SampledGCNOptions.names()}


@dataclass(frozen=True, kw_only=True)
class FastGCNOptions(SampledGCNOptions):
    samples: int = option(400, "nodes drawn for each layer after the first", least=1, most=10**7)
    nearby: bool = option(False, "draw only among the batch's neighbours")


def _sampler(
    options: FastGCNOptions, network: nn.GCN, inputs: Inputs, device: torch.device, size: int
) -> Sampler:
    layers = LayerSampler(
        inputs.graph, [options.samples] * (options.layers - 1), nearby=options.nearby
    )
    aggregated = Inputs(inputs.graph, constants.aggregated(inputs.graph, inputs.x))

    def draw(items: Array, key: int) -> Batch:
        return Batch(aggregated.around(after_aggregation(layers.sample(items, key)), device), items)

    return Sampler(draw, size)


FULL = "full split: all but the 500 validation and 1,000 test nodes train"
_CITATION = {
    "nearby": False,
    "hidden": 16,
    "dropout": 0.0,
    "normalise_rows": True,
    "lr": 0.01,
    "weight_decay": 5e-4,
    "decayed": "first",
    "monitor": "score",
    "patience": 30,
}

METHOD = Method(
    name="fastgcn",
    summary="GCN trained on one importance sample of nodes for each layer",
    paper="Chen, Ma and Xiao 2018, FastGCN: Fast Learning with Graph Convolutional Networks via "
    "Importance Sampling",
    options=FastGCNOptions,
    build=lambda shape, options: nn.GCN(shape.inputs, shape.outputs, **options.sizes),
    sampler=_sampler,
    # On a large graph, a draw from all the nodes would hardly ever reach the batch.
    defaults={"node": {"nearby": True, "samples": 1024, "batch_size": 256, "weight_decay": 5e-5}},
    recipes=(
        Recipe(
            "cora",
            85.0,
            FULL,
            _CITATION | {"samples": 400, "hidden": 64, "epochs": 200},
            split="full",
        ),
        Recipe(
            "pubmed",
            88.0,
            FULL,
            _CITATION | {"samples": 100, "batch_size": 1024, "weight_decay": 0, "epochs": 60},
            split="full",
            seeds=5,
        ),
    ),
)
