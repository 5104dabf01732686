"""Rational spectral filters."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, eigenbasis
from vicinal.graph.arrays import beside
from vicinal.graph.spectra import laplacian_parts, require_dense_room
from vicinal.nn.base import Conv, glorot, zero_bias

Solver = Literal["jacobi", "exact"]


def _times(matrix: Graph, z: Tensor) -> Tensor:
    return torch.view_as_complex(ops.aggregate(matrix, torch.view_as_real(z)))


class CayleyConv(Conv):
    """Levie, Monti, Bresson and Bronstein 2019, "CayleyNets".

    `out = X W_0^T + 2 Re sum_j C^j X (A_j - i B_j)^T + b` for `j = 1..order`, where
    `C = (h L + i I)^-1 (h L - i I)` and the zoom `h > 0` is learned.

    `jacobi` solves each system with `iterations` sparse steps, which converge slowly once `h` is
    large. `exact` goes through the whole eigenbasis, so it is for small graphs. The graph is read
    as undirected and without loops.
    """

    sparse_input, local = True, False

    def __init__(
        self,
        in_width: int,
        out_width: int,
        order: int = 2,
        solver: Solver = "jacobi",
        iterations: int = 4,
        zoom: float = 0.5,
        normalised: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.order, self.solver, self.iterations = order, solver, iterations
        self.normalised, self.weight = normalised, glorot(out_width, in_width)
        # For each power and output column, `A` and then `-B`.
        self.complex_weight = glorot(order * out_width * 2, in_width)
        self.log_zoom, self.bias = (
            nn.Parameter(torch.tensor(math.log(zoom))),
            zero_bias(out_width, bias),
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        terms = ops.linear(x, self.complex_weight)
        terms = terms.to(torch.promote_types(terms.dtype, torch.float32))
        terms = torch.view_as_complex(terms.unflatten(1, (self.order, -1, 2)))
        if self.solver == "jacobi":
            total = _horner(self._jacobi(graph), terms).real
        else:
            sizes = np.diff(graph.offsets)
            require_dense_room(int(sizes.max(initial=0)), "The exact solver", "solver=jacobi")
            values, analysis = eigenbasis(graph, normalised=self.normalised)
            zoomed = self.log_zoom.exp() * beside(self.log_zoom, values)[:, None]
            spectrum = _horner(lambda z: (zoomed - 1j) / (zoomed + 1j) * z, _times(analysis, terms))
            total = ops.aggregate(analysis.transposed, spectrum.real)
        return ops.linear(x, self.weight, 2 * total if self.bias is None else 2 * total + self.bias)

    def _jacobi(self, graph: Graph) -> Callable[[Tensor], Tensor]:
        zoom, (diagonal, links) = self.log_zoom.exp(), laplacian_parts(graph, self.normalised)
        zoomed = zoom if self.normalised else zoom * beside(zoom, diagonal)[:, None]
        own, heard = (zoomed - 1j) / (zoomed + 1j), zoom / (zoomed + 1j)

        def step(z: Tensor) -> Tensor:
            z = start = own * z - heard * _times(links, z)
            for _ in range(self.iterations):
                z = torch.addcmul(start, heard, _times(links, z))
            return z

        return step


def _horner(step: Callable[[Tensor], Tensor], terms: Tensor) -> Tensor:
    """`sum_j step^j(terms[:, j - 1])`."""
    *lower, total = terms.unbind(dim=1)
    for term in reversed(lower):
        total = term + step(total)
    return step(total)
