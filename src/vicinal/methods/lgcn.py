from dataclasses import dataclass

import numpy as np
import torch

from vicinal import nn
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.methods import (
    GRAPH_HEAD,
    EncoderOptions,
    Method,
    Recipe,
    Shape,
    assembled,
)
from vicinal.options import option
from vicinal.sampling import grow_subgraph, induced
from vicinal.tasks import Batch
from vicinal.tasks.levels import even_groups
from vicinal.training import Sampler


@dataclass(frozen=True, kw_only=True)
class LGCNOptions(EncoderOptions):
    hidden: int = option(32, "width of the GCN embedding", least=1, most=16384)
    layers: int = option(2, "learnable convolutions after the embedding", least=1, most=100)
    channels: int = option(8, "columns that each of them adds", least=1, most=16384)
    k: int = option(8, "largest values kept in each column", least=1, most=256)
    dropout: float = option(0.5, "dropout rate before every convolution", least=0, below=1)
    two_kernels: bool = option(False, "the authors' two 1-D convolutions, rather than one")
    scaled: bool = option(False, "select from degree-scaled values, as the authors' code does")
    subgraph_size: int = option(
        0, "train on sub-graphs of this many nodes; 0 for the whole", least=0
    )
    subgraph_seeds: int = option(256, "training nodes that a sub-graph grows from", least=1)
    subgraph_ring: int = option(0, "the most nodes added in one round; 0 for no limit", least=0)
    subgraphs: int = option(1, "sub-graphs in a batch", least=1)


def _encoder(shape: Shape, out_width: int | None, options: LGCNOptions) -> nn.LGCN:
    sizes = options.hidden, options.channels, options.layers, options.dropout
    return nn.LGCN(
        shape.inputs,
        out_width,
        *sizes,
        k=options.k,
        two_kernels=options.two_kernels,
        scaled=options.scaled,
    )


def _subgraphs(
    options: LGCNOptions, network: nn.LGCN, inputs: Inputs, device: torch.device, size: int
) -> Sampler | None:
    """Every training node starts one sub-graph, and the loss covers all that a sub-graph holds."""
    if not options.subgraph_size:
        return None
    graph, seeds = inputs.graph, min(options.subgraph_seeds, options.subgraph_size)
    limits = options.subgraph_size, options.subgraph_ring or None

    def draw(items: Array, key: int) -> Batch:
        rng, starts = np.random.default_rng(key), even_groups(items, seeds)
        part = induced(graph, [grow_subgraph(graph, s, limits[0], rng, limits[1]) for s in starts])
        return Batch(inputs.part(part).to(device), part.nodes)

    return Sampler(draw, seeds * options.subgraphs)


_CITATION = {
    "scaled": True,
    "two_kernels": True,
    "dropout": 0.84,
    "normalise_rows": True,
    "lr": 0.1,
    "weight_decay": 5e-4,
    "epochs": 300,
    "patience": 100,
    "monitor": "score",
}
_BEST_TEST = "public split; the best test score among the epochs that set a validation record"

METHOD = Method(
    name="lgcn",
    summary="Learnable graph convolution: a 1-D CNN over the neighbours' largest values",
    paper="Gao, Wang and Ji 2018, Large-Scale Learnable Graph Convolutional Networks",
    options=LGCNOptions,
    build=assembled(_encoder),
    sampler=_subgraphs,
    defaults={
        "node": {"weight_decay": 5e-4},
        "graph": GRAPH_HEAD | {"dropout": 0.0, "channels": 32, "k": 4},
    },
    recipes=(
        Recipe("cora", 83.3, _BEST_TEST, _CITATION),
        Recipe("citeseer", 73.0, _BEST_TEST, _CITATION | {"layers": 1}),
        Recipe("pubmed", 79.5, _BEST_TEST, _CITATION | {"layers": 1}, seeds=5),
    ),
)
