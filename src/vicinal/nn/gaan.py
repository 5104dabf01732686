"""Gated attention."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import ops
from vicinal.graph import Features, Graph, unweighted
from vicinal.graph.sparse import first_rows
from vicinal.nn.base import Conv, Linear


class GaANConv(Conv):
    """Zhang et al. 2018, "GaAN: Gated Attention Networks for Learning on Large and Spatiotemporal
    Graphs".

    Head `k` gives `o_ik = sum_j softmax_j(scale <Q_k x_i, K_k x_j>) leaky_relu(V_k x_j)` over the
    neighbours. The gates are `g_i = sigmoid(FC_g([x_i ; max_j FC_m(x_j) ; mean_j x_j]))`, one for
    each head, and `out_i = FC_o([x_i ; g_i1 o_i1 ; ... ; g_iK o_iK])`. Edge weights play no part.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        heads: int = 8,
        key_width: int = 24,
        value_width: int = 32,
        gate_width: int = 64,
        scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.heads, self.scale = heads, scale
        self.query, self.key = (
            Linear(in_width, heads * key_width),
            Linear(in_width, heads * key_width),
        )
        self.value, self.pool = Linear(in_width, heads * value_width), Linear(in_width, gate_width)
        # FC_g and FC_o are split by their inputs, so that x is never made dense to be joined.
        self.gate_own, self.gate_mean = Linear(in_width, heads), Linear(in_width, heads, bias=False)
        self.gate_max = Linear(gate_width, heads, bias=False)
        self.own, self.heard = (
            Linear(in_width, out_width),
            Linear(heads * value_width, out_width, bias=False),
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        graph, own = unweighted(graph), first_rows(x, graph.num_dst)
        scores = self.scale * ops.edge_dot(graph, self.key(x), self.query(own), self.heads)
        values = F.leaky_relu(self.value(x), 0.1)
        heads = ops.aggregate(graph, values, weight=ops.edge_softmax(graph, scores))
        gates = ops.aggregate(graph, self.gate_mean(x), "mean", add=self.gate_own(own))
        gates = torch.sigmoid(gates + self.gate_max(ops.aggregate(graph, self.pool(x), "max")))
        gated = heads.unflatten(1, (self.heads, -1)) * gates[:, :, None]
        return ops.linear(gated.flatten(1), self.heard.weight, self.own(own))
