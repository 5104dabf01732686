from dataclasses import dataclass

import torch

from vicinal import nn
from vicinal.graph import Features, Inputs
from vicinal.graph.arrays import Array, sent
from vicinal.graph.blocks import after_aggregation
from vicinal.graph.inputs import take_features
from vicinal.graph.sparse import moved
from vicinal.methods import Method, Recipe, Shape
from vicinal.methods.fastgcn import FULL, SampledGCNOptions
from vicinal.nn.sampled_gcn import AdaptiveBatch
from vicinal.ops import constants
from vicinal.options import option
from vicinal.sampling import AdaptiveSampler
from vicinal.tasks import Batch
from vicinal.training import Sampler


@dataclass(frozen=True, kw_only=True)
class ASGCNOptions(SampledGCNOptions):
    samples: int = option(128, "nodes drawn for each layer", least=1, most=10**7)
    variance: float = option(0.5, "weight of the variance penalty", least=0)
    exact_first: bool = option(False, "aggregate the input features exactly, once, as FastGCN does")


def _build(shape: Shape, options: ASGCNOptions) -> nn.ASGCN:
    return nn.ASGCN(shape.inputs, shape.outputs, options.variance, **options.sizes)


def _sampler(
    options: ASGCNOptions, network: nn.ASGCN, inputs: Inputs, device: torch.device, size: int
) -> Sampler:
    def features(nodes: Array) -> Features:
        return moved(take_features(inputs.x, nodes), device)

    def tensor(values: Array) -> torch.Tensor:
        return sent(torch.tensor(values, dtype=network.scoring[0].dtype), device)

    @torch.no_grad()
    def chance(candidates: Array, reach: Array) -> Array:
        return network.chance(features(candidates), tensor(reach)).numpy(force=True)

    graph, exact = inputs.graph, options.exact_first
    layers = AdaptiveSampler(graph, [options.samples] * (options.layers - exact), chance=chance)
    first = Inputs(graph, constants.aggregated(graph, inputs.x) if exact else inputs.x)

    def draw(items: Array, key: int) -> Batch:
        blocks = layers.sample(items, key)
        blocks, x, _ = first.around(after_aggregation(blocks) if exact else blocks, device)
        (_, times, places), candidates, reach, squared = layers.top
        spread = tensor(times * squared[places] / (options.samples**2 * len(items)))
        return Batch(
            AdaptiveBatch(blocks, x, features(candidates), tensor(reach), places, spread), items
        )

    # A draw depends on the weights that the step before it leaves.
    return Sampler(draw, size, ahead=False)


_CITATION = {
    "exact_first": False,
    "samples": 128,
    "hidden": 16,
    "dropout": 0.0,
    "normalise_rows": True,
    "lr": 0.01,
    "weight_decay": 5e-4,
    "decayed": "first",
    "monitor": "score",
    "epochs": 200,
    "patience": 30,
}

METHOD = Method(
    name="asgcn",
    summary="GCN trained on layer-wise samples from a learned distribution",
    paper="Huang, Zhang, Rong and Huang 2018, Adaptive Sampling Towards Fast Graph Representation Learning",
    options=ASGCNOptions,
    build=_build,
    sampler=_sampler,
    defaults={
        "node": {"exact_first": True, "samples": 512, "batch_size": 256, "weight_decay": 5e-5}
    },
    recipes=(Recipe("cora", 87.4, f"{FULL} (unconfirmed)", _CITATION, split="full"),),
)
