"""Graph isomorphism network."""

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph
from vicinal.graph.sparse import dense, first_rows, is_sparse
from vicinal.nn.base import BatchNorm, Conv, Linear, required_edges
from vicinal.ops.gin import fused_gin


class GINConv(Conv):
    """Xu, Hu, Leskovec and Jegelka 2019, "How Powerful Are Graph Neural Networks?".

    `out_v = MLP((1 + eps) x_v + sum_u w_uv x_u)`. `eps` is 0, or learned from 0 with `learn_eps`.
    The MLP is linear, ReLU, linear. With `norm` it is the authors' own: twice linear, batch
    normalisation and ReLU.

    The paper has no edge features. With `edge_width`, the MLP also takes the sum of a node's
    incoming edge features.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        hidden: int | None = None,
        learn_eps: bool = False,
        norm: bool = False,
        edge_width: int = 0,
    ) -> None:
        super().__init__()
        hidden = hidden or out_width
        self.in_width, self.edge_width, self.activated = in_width, edge_width, norm
        # Normalisation would subtract a bias again.
        self.first = Linear(in_width + edge_width, hidden, bias=not norm)
        self.second = Linear(hidden, out_width, bias=not norm)
        if norm:
            self.first_norm, self.second_norm = BatchNorm(hidden, True), BatchNorm(out_width, True)
        self.eps = nn.Parameter(torch.zeros(())) if learn_eps else None

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        first, second, edges = self.first, self.second, None
        if self.edge_width:
            edges = ops.aggregate(graph.incidence, required_edges(self, edge_attr))
        if is_sparse(x) or first.out_features < self.in_width:
            # The first map is linear, so it can come before the sum, which keeps x sparse.
            of_nodes, of_edges = first.weight.split([self.in_width, self.edge_width], dim=1)
            z = self._sum(graph, ops.linear(x, of_nodes))
            z = z if edges is None else ops.linear(edges, of_edges, z)
        else:
            x = dense(x)
            if self.activated and self.training and self.eps is None:
                layers = self.first_norm.after(first), self.second_norm.after(second)
                if (out := fused_gin(graph, x, edges, *layers)) is not None:
                    return out
            z = self._sum(graph, x)
            z = ops.linear(z if edges is None else torch.cat([z, edges], dim=1), first.weight)
        if self.activated:
            return self.second_norm(second(self.first_norm(z)))
        return second(ops.activate(z, bias=first.bias))

    def _sum(self, graph: Graph, x: Tensor) -> Tensor:
        own, eps = dense(first_rows(x, graph.num_dst)), self.eps
        return ops.aggregate(graph, x, add=own if eps is None else own * (1 + eps))
