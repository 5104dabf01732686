"""Wang et al. 2019, "Heterogeneous Graph Attention Network"."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph, Inputs, meta_paths, with_self_loops
from vicinal.graph.sparse import as_features
from vicinal.nn.base import Linear, glorot, spread
from vicinal.nn.network import Network, output_layer, whole
from vicinal.nn.relational import arc_relations, on_host
from vicinal.ops.backend import remembered


class HANConv(nn.Module):
    """`forward(graphs, x)` takes a graph for each meta-path.

    With `h = M x`, each path and head gives `z_i^p = elu(sum_j alpha_ij^p h_j)`, attending as GAT does
    over the path's neighbours and `i`. Then `out_i = sum_p beta_p z_i^p`, where `beta` is the softmax
    of the mean of `q . tanh(W z_i^p + b)` over the nodes that any path reaches.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int,
        paths: int,
        heads: int = 8,
        query_width: int = 128,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if heads < 1 or out_width % heads:
            raise InputError(f"A width of {out_width} cannot be shared equally by {heads} heads.")
        self.heads, self.dropout, self.weight = heads, dropout, glorot(out_width, in_width)
        self.source, self.target = (
            nn.Parameter(
                torch.stack([glorot(heads, out_width // heads).data for _ in range(paths)])
            )
            for _ in range(2)
        )
        self.summary, self.query = Linear(out_width, query_width), glorot(1, query_width)

    def _scores(self, h: Tensor, path: int) -> tuple[Tensor, Tensor]:
        by_head = h.unflatten(1, (self.heads, -1))
        return (by_head * self.source[path]).sum(2), (by_head * self.target[path]).sum(2)

    def neighbour_weights(self, graph: Graph, x: Features, path: int) -> tuple[Graph, Tensor]:
        """One path's graph with its self loops, and `alpha` for each of its arcs and heads."""
        source, target = self._scores(ops.linear(x, self.weight), path)
        looped = with_self_loops(graph)
        scores = looped.at_ends(source)[0] + looped.at_ends(target)[1]
        return looped, ops.edge_softmax(looped, F.leaky_relu(scores, 0.2))

    def forward(self, graphs: Sequence[Graph], x: Features) -> Tensor:
        return self.attend(graphs, x)[0]

    def attend(self, graphs: Sequence[Graph], x: Features) -> tuple[Tensor, Tensor]:
        """The outputs, and `beta` with a row for each graph of a batch."""
        h, rate = ops.linear(x, self.weight), self.dropout * self.training
        z = [
            F.elu(ops.attention(with_self_loops(graph), h, *self._scores(h, path), dropout=rate))
            for path, graph in enumerate(graphs)
        ]
        votes = torch.cat([ops.linear(self.summary(own).tanh(), self.query) for own in z], dim=1)
        reached = np.any([np.diff(graph.indptr) for graph in graphs], axis=0)
        beta = ops.aggregate(graphs[0].membership.reweighted(reached), votes, "mean").softmax(dim=1)
        shares = beta if len(beta) == 1 else spread(graphs[0], beta)
        return (torch.stack(z, dim=1) * shares[:, :, None]).sum(dim=1), beta


class HAN(Network):
    """One `HANConv` over named meta-paths, and a linear head. `edge_attr` is as for `RGCNConv`."""

    def __init__(
        self,
        in_width: int,
        out_width: int | None,
        paths: Mapping[str, meta_paths.Path],
        hidden: int = 64,
        heads: int = 8,
        query_width: int = 128,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.paths, self.width, self.dropout = dict(paths), hidden, dropout
        self.conv = HANConv(in_width, hidden, len(paths), heads, query_width, attention_dropout)
        self.head = output_layer(hidden, out_width, dropout)
        self._beta: Tensor | None = None

    def graphs(self, graph: Graph, edge_attr: Tensor | None = None) -> list[Graph]:
        """The graph of each meta-path."""
        kinds, paths = arc_relations(graph, edge_attr), list(self.paths.values())
        return remembered(
            graph,
            (HAN, str(paths)),
            [kinds.view(np.float32)],
            lambda: [meta_paths.along(graph, kinds, path) for path in paths],
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.head(self.embed(graph, x, edge_attr))

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        x = ops.dropout(as_features(x), self.dropout * self.training)
        z, beta = self.conv.attend(self.graphs(whole(self, graph), edge_attr), x)
        self._beta = self._beta if self.training else beta.detach()
        return z

    def prepare(self, inputs: Inputs) -> Inputs:
        return on_host(inputs)

    def readings(self) -> dict[str, Any]:
        shares = [] if self._beta is None else self._beta.mean(dim=0).tolist()
        return {"meta_path_weights": dict(zip(self.paths, shares, strict=False))}
