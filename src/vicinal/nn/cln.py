"""Pham, Tran, Phung and Venkatesh 2017, "Column Networks for Collective Classification"."""

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Blocks, Features, Graph, Inputs
from vicinal.graph.sparse import as_features, dense, first_rows
from vicinal.nn.base import Conv, Linear, glorot
from vicinal.nn.network import Network, Sweep, output_layer
from vicinal.nn.relational import Related, on_host
from vicinal.nn.stack import steps_of


class CLNConv(Conv):
    """With `c_ir` the mean of `h` over the neighbours by relation `r`:

    `t_i = relu(b + W h_i + sum_r V_r c_ir / z)`, `a_i = sigmoid(b_a + W_a h_i + sum_r V_ar c_ir / z)`,
    and `out_i = a_i t_i + (1 - a_i) h_i`. Without the gate, `out_i = t_i`. With no relations, the
    edges play no part. `edge_attr` is as for `RGCNConv`.
    """

    activated = True

    def __init__(
        self, width: int, relations: int, z: float = 1.0, gate: bool = True, gate_bias: float = -1.0
    ) -> None:
        super().__init__()
        self.z, self.gate, parts = z, gate, 1 + gate
        # The candidate's and the gate's weights lie side by side, and share one pass over the arcs.
        self.own = Linear(width, parts * width)
        matrices = [glorot(width, width).data for _ in range((relations + 1) * parts)]
        self.own.weight.data, self.own.bias.data = (
            torch.cat(matrices[:parts]),
            torch.zeros(parts * width),
        )
        self.own.bias.data[width:] = gate_bias
        context = torch.stack(matrices).view(relations + 1, parts * width, width)[1:]
        self.context = nn.Parameter(context.transpose(1, 2).contiguous())

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        h = dense(first_rows(x, graph.num_dst))
        total = self.own(h)
        if len(self.context):
            edges = Related.of(graph, edge_attr, len(self.context)).edges
            total = total + ops.typed_aggregate(edges, dense(x), self.context / self.z)
        if not self.gate:
            return ops.activate(total)
        candidate, opening = total.chunk(2, dim=1)
        return torch.lerp(h, candidate.relu(), opening.sigmoid())


class CLN(Network):
    """A linear layer with ReLU, `layers` column layers that share their weights or not, and a head."""

    def __init__(
        self,
        in_width: int,
        out_width: int | None,
        relations: int,
        hidden: int = 50,
        layers: int = 10,
        dropout: float = 0.5,
        shared: bool = True,
        z: float = 1.0,
        gate: bool = True,
    ) -> None:
        super().__init__()
        self.width, self.blocks, self.dropout = hidden, layers, dropout
        self.first, self.head = Linear(in_width, hidden), output_layer(hidden, out_width, dropout)
        self.columns = nn.ModuleList(
            CLNConv(hidden, relations, z, gate, -0.1 * layers)
            for _ in range(1 if shared else layers)
        )

    def _start(self, x: Features) -> Tensor:
        return ops.activate(self.first(as_features(x)), dropout=self.dropout * self.training)

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return self.head(self.embed(graph, x, edge_attr))

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        h = self._start(x)
        for depth, (block, kinds) in enumerate(steps_of(graph, edge_attr, self.blocks)):
            h = self.columns[depth % len(self.columns)](block, h, kinds)
        return h

    def prepare(self, inputs: Inputs) -> Inputs:
        return on_host(inputs)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        h = sweep.along(self._start, x)
        for depth in range(self.blocks):
            h = sweep.across(self.columns[depth % len(self.columns)], h)
        return h if embed else sweep.along(self.head, h)
