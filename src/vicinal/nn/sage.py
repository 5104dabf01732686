"""GraphSAGE and its aggregators."""

from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import unknown
from vicinal.graph import (
    Blocks,
    Features,
    Graph,
    arrays,
    mean_normalised,
    unweighted,
    with_self_loops,
)
from vicinal.graph.inputs import take
from vicinal.graph.sparse import first_rows
from vicinal.nn.base import Conv, Linear, glorot, propagate, zero_bias
from vicinal.nn.network import Network, Sweep

Aggregator = Literal["mean", "gcn", "max-pool", "mean-pool", "lstm"]


class SAGEConv(Conv):
    """Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    `out_v = W_self x_v + W a_v + b`, where `a_v` is, by `aggregator`:

    - `mean`: the mean of the neighbours' rows, weighted by the edge weights;
    - `gcn`: that mean over the neighbours and `v` itself, with no `W_self`;
    - `max-pool`, `mean-pool`: the maximum or the weighted mean of `relu(W_pool x_u + b_pool)`;
    - `lstm`: the last state of an LSTM run over the neighbours (see `NeighborLSTM`).

    `pool_width` is the width of `a_v` in the last three: by default the input's width.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        aggregator: Aggregator = "mean",
        pool_width: int | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if aggregator not in get_args(Aggregator):
            raise unknown("aggregator", aggregator, get_args(Aggregator))
        self.aggregator = aggregator
        width = in_width if aggregator in ("mean", "gcn") else pool_width or in_width
        if aggregator == "lstm":
            self.lstm = NeighborLSTM(in_width, width)
        elif aggregator.endswith("pool"):
            self.pool = Linear(in_width, width)
        if aggregator != "gcn":
            self.self_weight = glorot(out_width, in_width)
        self.weight, self.bias = glorot(out_width, width), zero_bias(out_width, bias)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        if self.aggregator == "gcn":
            return propagate(mean_normalised(with_self_loops(graph)), x, self.weight, self.bias)
        return ops.linear(first_rows(x, graph.num_dst), self.self_weight, self._heard(graph, x))

    def _heard(self, graph: Graph, x: Features) -> Tensor:
        if self.aggregator == "lstm":
            return ops.linear(self.lstm(graph, x), self.weight, self.bias)
        if self.aggregator == "max-pool":
            pooled = ops.aggregate(unweighted(graph), self.pool(x), "relu-max")
            return ops.linear(pooled, self.weight, self.bias)
        messages = x if self.aggregator == "mean" else ops.activate(self.pool(x))
        return propagate(mean_normalised(graph), messages, self.weight, self.bias)


class UnitRows(Network):
    """Another network's outputs, scaled to unit length: GraphSAGE's unsupervised embedding."""

    def __init__(self, inner: Network, width: int) -> None:
        super().__init__()
        self.inner, self.width, self.blocks = inner, width, inner.blocks

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return nn.functional.normalize(self.inner(graph, x, edge_attr))

    embed = forward

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        return sweep.along(nn.functional.normalize, self.inner.by_layers(sweep, x, embed=False))


class NeighborLSTM(nn.Module):
    """The last state of an LSTM over each node's neighbours; zero for a node with none.

    In training the order is random, as in the paper. In evaluation the neighbours are sorted by a
    fixed random projection of their rows, so that predictions do not depend on node numbering.
    It takes as many steps as the largest degree, and keeps its gates for every arc.
    """

    direction: Tensor

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.from_input, self.from_state = Linear(in_width, 4 * width), glorot(4 * width, width)
        self.register_buffer("direction", torch.randn(1, in_width))

    def forward(self, graph: Graph, x: Features) -> Tensor:
        gates = self.from_input(x)
        if self.training:
            key = torch.rand(graph.num_edges, device="cpu").numpy()
        else:
            key = arrays.as_array(ops.linear(x, self.direction).double())[graph.indices, 0]
        sources = graph.indices[np.lexsort((key, graph.targets))]
        # With nodes in falling order of degree, those still listening at a step are a prefix.
        rank = np.argsort(np.argsort(-np.diff(graph.indptr), kind="stable"))
        step = np.arange(graph.num_edges) - graph.indptr[graph.targets]
        schedule = sources[np.lexsort((rank[graph.targets], step))]
        state = cell = gates.new_zeros(graph.num_dst, self.from_state.shape[1])
        finished = []
        for inputs in take(gates, schedule).split(np.bincount(step, minlength=1).tolist()):
            finished.append(state[len(inputs) :])
            mixed = ops.linear(state[: len(inputs)], self.from_state, inputs)
            write, keep, content, read = mixed.chunk(4, dim=1)
            cell = keep.sigmoid() * cell[: len(inputs)] + write.sigmoid() * content.tanh()
            state = read.sigmoid() * cell.tanh()
        return take(torch.cat([state, *reversed(finished)]), rank)
