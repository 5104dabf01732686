"""Ying et al. 2018, "Graph Convolutional Neural Networks for Web-Scale Recommender Systems"."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from vicinal import ops
from vicinal.graph import Blocks, Features, Graph, Inputs, mean_normalised
from vicinal.graph.sparse import first_rows
from vicinal.nn.base import BatchNorm, Conv, Linear, glorot, mlp, propagate, zero_bias
from vicinal.nn.network import Network, Sweep
from vicinal.nn.stack import Stack, StackOptions


class PinSageConv(Conv):
    """Importance pooling: `out_u = W [h_u ; sum_v alpha_uv relu(Q h_v + q)] + w`.

    `alpha` is the graph's weights, scaled to sum to 1 at each target.
    """

    sparse_input = True

    def __init__(self, in_width: int, out_width: int, pool_width: int | None = None) -> None:
        super().__init__()
        self.pool = Linear(in_width, width := pool_width or out_width)
        self.self_weight, self.weight = glorot(out_width, in_width), glorot(out_width, width)
        self.bias = zero_bias(out_width, True)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        heard = propagate(
            mean_normalised(graph), ops.activate(self.pool(x)), self.weight, self.bias
        )
        return ops.linear(first_rows(x, graph.num_dst), self.self_weight, heard)


class PinSage(Network):
    """Layers of importance pooling, each with ReLU and unit rows, then `G_2 relu(G_1 h + g)`.

    `neighbourhoods` turns a graph into the weighted one that the layers use, as
    `vicinal.sampling.walk_neighbourhoods` does. Blocks are taken as they are, so they should come
    from a `WalkSampler`, or from that graph. `standardise` puts batch normalisation before `G_1`:
    unit rows of positive numbers are much alike, and their dot products learn slowly without it.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int,
        neighbourhoods: Callable[[Graph], Graph],
        hidden: int = 64,
        layers: int = 2,
        pool_width: int | None = None,
        dropout: float = 0.0,
        standardise: bool = False,
    ) -> None:
        super().__init__()
        self.neighbourhoods, self.width, self.blocks = neighbourhoods, hidden, layers
        options = StackOptions(hidden=hidden, layers=layers, dropout=dropout, norm="l2")
        self.stack = Stack(
            lambda a, b, last: PinSageConv(a, b, pool_width), in_width, None, options
        )
        self.head = mlp([hidden, hidden, out_width], dropout)
        if standardise:
            self.head.insert(0, BatchNorm(hidden))

    def _heard(self, graph: Graph) -> Graph:
        return graph.derived(self.neighbourhoods, partial(self.neighbourhoods, graph))

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return self.head(self.embed(graph, x))

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.stack(self._heard(graph) if isinstance(graph, Graph) else graph, x)

    def prepare(self, inputs: Inputs) -> Inputs:
        return Inputs(self._heard(inputs.graph), inputs.x)

    def embedding_of(self, prepared: Any) -> Tensor:
        return self.stack(*prepared)

    def outputs_of(self, prepared: Any) -> Tensor:
        return self.head(self.embedding_of(prepared))

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        h = self.stack.by_layers(sweep, x, embed=True)
        return h if embed else sweep.along(self.head, h)
