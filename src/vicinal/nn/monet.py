"""Mixtures of Gaussian kernels."""

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, unweighted, with_self_loops
from vicinal.graph.derived import looped_edges
from vicinal.graph.transforms import looped_degree
from vicinal.nn.base import Conv, Linear, required_edges, zero_bias


class MoNetConv(Conv):
    """Monti et al. 2017, "Geometric Deep Learning on Graphs and Manifolds Using Mixture Model CNNs".

    `out_i = sum_k sum_j w_k(u_ij) x_j W_k + b` over the neighbours and `i` itself, where
    `w_k(u) = exp(-1/2 sum_c (u_c - mu_kc)^2 / s_kc^2)`.

    By default `u_ij = tanh(W (d_i^-1/2, d_j^-1/2) + b)`, of width `coordinates`, with degrees that
    count the loop. With `edge_width`, `u` is `edge_attr` as it is, and zero on the loop.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        kernels: int = 3,
        coordinates: int = 2,
        edge_width: int = 0,
        bias: bool = True,
    ) -> None:
        super().__init__()
        deviation = (2 / (in_width + kernels * out_width)) ** 0.5
        self.weight = nn.Parameter(deviation * torch.randn(kernels, in_width, out_width))
        self.map = None if edge_width else Linear(2, coordinates)
        means = 0.1 * torch.randn(kernels, edge_width or coordinates)
        # Learning 1/s keeps s away from 0.
        sharpness = torch.ones_like(means)
        if self.map is not None:
            # The kernels start by favouring low degrees, as GCN does, or hubs would swamp the sums.
            nn.init.eye_(self.map.weight)
            nn.init.zeros_(self.map.bias)
            means[:, :2] += 0.8
            sharpness *= 3
        self.means, self.sharpness = nn.Parameter(means), nn.Parameter(sharpness)
        self.bias = zero_bias(out_width, bias)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        if self.map is None:
            u = looped_edges(graph, required_edges(self, edge_attr))[:, :-1]
        else:
            degrees = graph.derived(MoNetConv, lambda: _degree_coordinates(graph))
            u = self.map(torch.from_numpy(degrees).to(self.means)).tanh()
        # Edges lie along the last axis, which is the one that PyTorch vectorises.
        offsets = (u.T.contiguous() - self.means[..., None]) * self.sharpness[..., None]
        shares = (-0.5 * offsets.square().sum(dim=1)).exp().T
        out = ops.mixed_aggregate(unweighted(with_self_loops(graph)), x, shares, self.weight)
        return out if self.bias is None else out + self.bias


def _degree_coordinates(graph: Graph) -> np.ndarray:
    looped, degree = with_self_loops(graph), looped_degree(graph)
    scale = np.where(degree > 0, degree, np.inf) ** -0.5
    return np.stack([scale[looped.targets], scale[looped.indices]], axis=1)
