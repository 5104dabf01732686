"""Graph isomorphism network."""

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph
from vicinal.graph.sparse import first_rows
from vicinal.nn.base import BatchNorm, Conv, Linear, glorot


class GINConv(Conv):
    """Xu, Hu, Leskovec and Jegelka 2019, "How Powerful Are Graph Neural Networks?".

    `out_v = MLP((1 + eps) x_v + sum_u w_uv x_u)`, where the MLP is linear, batch normalisation if
    `norm`, ReLU, linear. `eps` is 0, or learned from 0 with `learn_eps`.

    The paper has no edge features. With `edge_width`, each message also holds a linear map of its
    edge's features.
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
        # Normalisation would subtract a bias again.
        self.first, self.second = Linear(in_width, hidden, bias=not norm), Linear(hidden, out_width)
        self.norm = BatchNorm(hidden, relu=True) if norm else None
        self.eps = nn.Parameter(torch.zeros(())) if learn_eps else None
        self.edge_weight = glorot(hidden, edge_width) if edge_width else None

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        # The MLP's first map is linear, so it can come before the sum, which keeps x sparse.
        z = ops.linear(x, self.first.weight)
        own = first_rows(z, graph.num_dst)
        z = ops.aggregate(graph, z, add=own if self.eps is None else own * (1 + self.eps))
        if self.edge_weight is not None:
            if edge_attr is None:
                raise InputError("This layer was built with edge_width, so it needs edge_attr.")
            z = ops.linear(ops.aggregate(graph.incidence, edge_attr), self.edge_weight, z)
        return self.second(self.norm(z) if self.norm else ops.activate(z, bias=self.first.bias))
