"""Graph wavelets."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph
from vicinal.graph.arrays import Array
from vicinal.graph.spectra import dense_filter, require_dense_room, scaled_laplacian
from vicinal.nn.base import Conv, glorot, zero_bias
from vicinal.nn.tied import Tied

Pair = Literal["reference", "paper"]
Wavelets = Literal["chebyshev", "exact"]


def _response(kind: str, scale: float) -> Callable[[Array], Array]:
    if kind == "reference":
        return lambda values: np.exp(scale * np.exp(-scale * values))
    return lambda values: np.exp((scale if kind == "paper" else -scale) * values)


@cache
def _coefficients(kind: str, scale: float, order: int) -> list[float]:
    response: Any = _response(kind, scale)
    return np.polynomial.chebyshev.chebinterpolate(lambda t: response(t + 1), order).tolist()


class WaveletConv(Conv, Tied):
    """Xu, Shen, Cao, Qiu and Cheng 2019, "Graph Wavelet Neural Network".

    `out = Psi diag(f) exp(-s L) X W^T + b`, with a learned `f` for each node, at first 1.

    With the `paper` pair, `Psi = exp(s L)`, so the layer starts as a linear one. The `reference`
    pair is what the authors' code computes, `Psi = exp(s exp(-s L))`, which starts by smoothing.
    `chebyshev` applies both as series of this `order`. `exact` builds them from the whole
    eigenbasis, and drops entries whose size is below `threshold`.

    The layer takes its size from the first graph that it sees, and refuses any other. The graph
    is read as undirected and without loops.
    """

    sparse_input, local = True, False

    def __init__(
        self,
        in_width: int,
        out_width: int,
        scale: float = 1.0,
        pair: Pair = "reference",
        wavelets: Wavelets = "chebyshev",
        order: int = 10,
        threshold: float = 1e-4,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.scale, self.pair, self.wavelets = scale, pair, wavelets
        self.order, self.threshold = order, threshold
        self.weight, self.bias = glorot(out_width, in_width), zero_bias(out_width, bias)
        self.filter = nn.Parameter(torch.ones(0))

    def adapt(self, graph: Graph) -> None:
        if self.wavelets == "exact":
            require_dense_room(graph.num_nodes, "An exact wavelet basis", "wavelets=chebyshev")
        self.fill("filter", np.ones(graph.num_nodes))

    def _transform(self, graph: Graph, x: Tensor, kind: str) -> Tensor:
        if self.wavelets == "chebyshev":
            return ops.chebyshev(
                scaled_laplacian(graph), x, _coefficients(kind, self.scale, self.order)
            )
        matrix = graph.derived(
            (WaveletConv, kind, self.scale, self.threshold),
            lambda: dense_filter(graph, _response(kind, self.scale), self.threshold),
        )
        return ops.aggregate(matrix, x)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        self.bind(graph)
        coefficients = self._transform(graph, ops.linear(x, self.weight), "heat")
        out = self._transform(graph, self.filter[:, None] * coefficients, self.pair)
        return out if self.bias is None else out + self.bias
