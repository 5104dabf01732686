"""Polynomials of a graph's matrix. The gradient is the same polynomial of its transpose, so no
step is kept for the backward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from vicinal.graph import Graph
from vicinal.graph.spectra import times
from vicinal.ops import backend
from vicinal.ops.aggregation import aggregate

Polynomial = Callable[[Graph, Tensor], Tensor]


class _OfMatrix(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, polynomial: Polynomial, graph: Graph, x: Tensor) -> Tensor:
        ctx.polynomial, ctx.graph = polynomial, graph
        return polynomial(graph, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, _applied(ctx.polynomial, ctx.graph.transposed, grad)


def _applied(polynomial: Polynomial, graph: Graph, x: Tensor) -> Tensor:
    backend.require_rows("x", x, graph.num_dst, "target nodes")
    kernel = backend.fused(x) or backend.on_gpu(x)
    return _OfMatrix.apply(polynomial, graph, x) if kernel else polynomial(graph, x)


def chebyshev(graph: Graph, x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """`sum_k c_k T_k(A) x` by Clenshaw's recurrence, for a matrix whose spectrum is in [-1, 1]."""

    def polynomial(matrix: Graph, x: Tensor) -> Tensor:
        last, before = coefficients[-1] * x, None
        for k in reversed(range(len(coefficients) - 1)):
            own = coefficients[k] * x
            own = own if before is None else own.sub_(before)
            last, before = aggregate(times(matrix, 2 if k else 1), last, add=own), last
        return last

    return _applied(polynomial, graph, x)


def pagerank_steps(graph: Graph, x: Tensor, teleport: float, steps: int) -> Tensor:
    """`z <- (1 - teleport) A z + teleport x`, so many times, from `z = x`."""

    def polynomial(matrix: Graph, x: Tensor) -> Tensor:
        z, home = x, teleport * x
        for _ in range(steps):
            z = aggregate(times(matrix, 1 - teleport), z, add=home)
        return z

    return _applied(polynomial, graph, x) if steps else x
