"""Ying et al. 2018, "Hierarchical Graph Representation Learning with Differentiable Pooling"."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal import ops
from vicinal.graph import Features, Graph, Inputs
from vicinal.graph.arrays import beside
from vicinal.graph.derived import from_scipy, to_scipy
from vicinal.graph.sparse import dense
from vicinal.nn.base import BatchNorm, Linear, mlp
from vicinal.nn.network import Preprocessed


class Pooled(NamedTuple):
    """For each graph: `S^T Z`, `S^T A S`, `||A - S S^T||_F / n^2` and the mean entropy of `S`."""

    x: Tensor
    adjacency: Tensor
    link_loss: Tensor
    entropy: Tensor


def diff_pool(graph: Graph | Tensor, z: Tensor, logits: Tensor) -> Pooled:
    """Pool by `S = softmax(logits)`, on a batch without parallel arcs or a stack of dense graphs.

    `z` and `logits` have a row for each node. No matrix of nodes by nodes is built.
    """
    s = logits.softmax(dim=1)
    entropies = -(s * logits.log_softmax(dim=1)).sum(dim=1, keepdim=True)
    if isinstance(graph, Graph):
        sizes = graph.membership.tensor("degree", z.device, z.dtype).clamp(min=1)
        squares = np.ones(graph.num_edges) if graph.weight is None else graph.weight**2
        energy = beside(
            z, np.bincount(graph.membership.targets[graph.targets], squares, graph.num_graphs)
        )
        spread = ops.aggregate(graph, s)
        s, z, spread, entropies = (_padded(graph, rows) for rows in (s, z, spread, entropies))
    else:
        sizes, energy = beside(z, float(graph.shape[1])), graph.square().sum(dim=(1, 2))
        s, z, entropies = (rows.unflatten(0, graph.shape[:2]) for rows in (s, z, entropies))
        spread = graph @ s
    adjacency = s.mT @ spread
    error = energy - 2 * adjacency.diagonal(dim1=1, dim2=2).sum(1) + (s.mT @ s).square().sum((1, 2))
    link_loss = error.clamp(min=1e-12).sqrt() / sizes**2
    return Pooled(s.mT @ z, adjacency, link_loss, entropies.sum(dim=(1, 2)) / sizes)


def _padded(graph: Graph, rows: Tensor) -> Tensor:
    owner, most = graph.membership.targets, int(np.diff(graph.offsets).max(initial=0))
    slots = owner.astype(np.int64) * most + np.arange(len(owner)) - graph.offsets[owner]
    out = rows.new_zeros(graph.num_graphs * most, rows.shape[1])
    out.index_copy_(0, beside(rows, slots), rows)
    return out.view(graph.num_graphs, most, rows.shape[1])


class _Block(nn.Module):
    """GraphSAGE-mean layers with unit rows, ReLU and batch normalisation, on either kind of graph."""

    def __init__(self, in_width: int, width: int, layers: int) -> None:
        super().__init__()
        self.maps = nn.ModuleList(Linear(2 * w, width) for w in [in_width] + [width] * (layers - 1))
        self.norms = nn.ModuleList(BatchNorm(width) for _ in self.maps)

    def forward(self, graph: Graph | Tensor, x: Features) -> Tensor:
        h, states = dense(x), []
        for linear, norm in zip(self.maps, self.norms, strict=True):
            if isinstance(graph, Graph):
                heard = ops.aggregate(graph, h, "mean")
            else:
                heard = (
                    F.normalize(graph, 1, dim=2, eps=1e-6) @ h.unflatten(0, graph.shape[:2])
                ).flatten(0, 1)
            h = norm(F.normalize(linear(torch.cat([h, heard], dim=1))).relu())
            states.append(h)
        return torch.cat(states, dim=1)


class DiffPool(Preprocessed):
    """At each level one network embeds and another assigns nodes to that level's `clusters`.

    As in the authors' code, the graph's vector is every level's maximum, side by side. `penalty`
    is the weighted link and entropy losses, as a mean over the batch.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int,
        clusters: Sequence[int],
        hidden: int = 64,
        layers: int = 3,
        *,
        link_weight: float = 1.0,
        entropy_weight: float = 1.0,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        widths = [in_width] + [layers * hidden] * len(clusters)
        self.embedders = nn.ModuleList(_Block(width, hidden, layers) for width in widths)
        self.assigners = nn.ModuleList(_Block(width, hidden, layers) for width in widths[:-1])
        self.logits = nn.ModuleList(Linear(layers * hidden, count) for count in clusters)
        self.link_weight, self.entropy_weight = link_weight, entropy_weight
        self.width = layers * hidden * len(widths)
        self.head = mlp([self.width, hidden, out_width], dropout)
        self._losses: list[Tensor] = []

    def prepare(self, inputs: Inputs) -> Inputs:
        return Inputs(from_scipy(to_scipy(inputs.graph), inputs.graph.offsets), inputs.x)

    def embedding_of(self, prepared: Inputs) -> Tensor:
        graph: Graph | Tensor = prepared.graph
        x, self._losses = prepared.x, []
        z = self.embedders[0](graph, x)
        readouts = [ops.segment_reduce(prepared.graph, z, "max")]
        for assigner, logits, embedder in zip(
            self.assigners, self.logits, self.embedders[1:], strict=True
        ):
            pooled = diff_pool(graph, z, logits(assigner(graph, x)))
            if self.training:
                losses = self.link_weight * pooled.link_loss + self.entropy_weight * pooled.entropy
                self._losses.append(losses.mean())
            graph, x = pooled.adjacency, pooled.x.flatten(0, 1)
            z = embedder(graph, x)
            readouts.append(z.unflatten(0, pooled.x.shape[:2]).amax(dim=1))
        return torch.cat(readouts, dim=1)

    def penalty(self) -> Tensor | float:
        losses, self._losses = self._losses, []
        return torch.stack(losses).sum() if losses else 0.0
