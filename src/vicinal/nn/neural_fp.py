"""Duvenaud et al. 2015, "Convolutional Networks on Graphs for Learning Molecular Fingerprints"."""

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, Inputs, unweighted
from vicinal.graph.sparse import dense, first_rows
from vicinal.nn.base import BatchNorm, Conv, Linear, required_edges
from vicinal.nn.network import Preprocessed

_MOST_DEGREE = 5


class FingerprintConv(Conv):
    """`out_a = (r_a + sum_j r_j) H[d_a]`: the centre's degree, at most 5, chooses the matrix.

    With `self_weight` it is the authors' code's `r_a W + (sum_j r_j) H[d_a] + b`. With
    `edge_width`, each `r_j` has its bond's features beside it.
    """

    def __init__(
        self, in_width: int, out_width: int, edge_width: int = 0, self_weight: bool = False
    ) -> None:
        super().__init__()
        self.edge_width, self.own = edge_width, Linear(in_width, out_width) if self_weight else None
        bound = (in_width + edge_width) ** -0.5
        shape = _MOST_DEGREE + 1, in_width + edge_width, out_width
        self.by_degree = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        graph, own = unweighted(graph), dense(first_rows(x, graph.num_dst))
        summed = ops.aggregate(graph, x, add=own if self.own is None else None)
        if self.edge_width:
            bonds = ops.aggregate(graph.incidence, required_edges(self, edge_attr))
            summed = torch.cat([summed, bonds], dim=1)
        degrees = graph.derived(FingerprintConv, lambda: _by_degree(graph))
        out = ops.typed_aggregate(degrees, summed, self.by_degree)
        return out if self.own is None else out + self.own(own)


def _by_degree(graph: Graph) -> ops.TypedEdges:
    count, degree = graph.num_dst, np.diff(graph.indptr).clip(max=_MOST_DEGREE)
    return ops.TypedEdges(
        Graph(np.arange(count + 1), np.arange(count), count), degree, _MOST_DEGREE + 1
    )


class NeuralFingerprint(Preprocessed):
    """Each atom's share of the fingerprint, `sum_L softmax(r^L W_L)`. Their sum is the fingerprint.

    Layers end in ReLU, after batch normalisation if `norm`. With `input_write`, the atoms' own
    features write to the fingerprint too.
    """

    def __init__(
        self,
        in_width: int,
        length: int,
        hidden: int = 20,
        layers: int = 4,
        *,
        edge_width: int = 0,
        self_weight: bool = False,
        input_write: bool = False,
        norm: bool = False,
    ) -> None:
        super().__init__()
        widths = [in_width] + [hidden] * layers
        self.width, self.head = length, nn.Identity()
        self.convs = nn.ModuleList(
            FingerprintConv(w, hidden, edge_width, self_weight) for w in widths[:-1]
        )
        self.activations = nn.ModuleList(
            BatchNorm(hidden, True) if norm else nn.ReLU() for _ in self.convs
        )
        self.writes = nn.ModuleList(Linear(width, length) for width in widths[not input_write :])

    def embedding_of(self, prepared: Inputs) -> Tensor:
        graph, x, edge_attr = prepared
        states = [dense(x)]
        for conv, activation in zip(self.convs, self.activations, strict=True):
            states.append(activation(conv(graph, states[-1], edge_attr)))
        written = zip(self.writes, states[-len(self.writes) :], strict=True)
        return torch.stack([write(state).softmax(dim=1) for write, state in written]).sum(dim=0)
