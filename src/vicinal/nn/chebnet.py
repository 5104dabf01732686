"""Chebyshev filters."""

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph
from vicinal.graph.sparse import dense
from vicinal.graph.spectra import scaled_laplacian, times
from vicinal.nn.base import Conv, gathers_less_before, glorot, zero_bias


class ChebConv(Conv):
    """Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with
    Fast Localized Spectral Filtering".

    `out = sum_k T_k(2 L / lambda_max - I) X W_k^T + b`. `terms` counts `k = 0, 1, ...`, so the
    filter reaches `terms - 1` hops. `lambda_max` defaults to a bound: 2 for the `normalised`
    Laplacian, and otherwise twice each graph's highest degree. One that is too low makes the
    terms grow exponentially. The graph is read as undirected and without loops.
    """

    sparse_input, local = True, False

    def __init__(
        self,
        in_width: int,
        out_width: int,
        terms: int = 3,
        normalised: bool = True,
        lambda_max: float | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if terms < 1:
            raise InputError(f"A Chebyshev filter needs at least one term, not {terms}.")
        self.normalised, self.lambda_max = normalised, lambda_max
        self.weight = nn.Parameter(
            torch.stack([glorot(out_width, in_width).data for _ in range(terms)])
        )
        self.bias = zero_bias(out_width, bias)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        matrix, weights = (
            scaled_laplacian(graph, self.normalised, self.lambda_max),
            list(self.weight),
        )
        if len(weights) == 1:
            return ops.linear(x, weights[0], self.bias)
        # The last term's `- T_(k-2)` costs less as a change to the small matrices.
        if len(weights) > 2:
            weights[-3] = weights[-3] - weights[-1]
        if gathers_less_before(x, self.weight[0]):
            return self._direct(matrix, dense(x), weights)
        return self._projected(matrix, x, weights)

    def _direct(self, matrix: Graph, x: Tensor, weights: list[Tensor]) -> Tensor:
        terms, out = [x], ops.linear(x, weights[0], self.bias)
        for k, weight in enumerate(weights[1:], 1):
            earlier = -terms[-2] if 1 < k < len(weights) - 1 else None
            terms.append(ops.aggregate(times(matrix, min(k, 2)), terms[-1], add=earlier))
            out = ops.linear(terms[-1], weight, out)
        return out

    def _projected(self, matrix: Graph, x: Features, weights: list[Tensor]) -> Tensor:
        """Clenshaw's recurrence, which aggregates rows of the output's width."""
        sums = [ops.linear(x, weights[-1])]
        for k in reversed(range(len(weights) - 1)):
            add: Tensor | None = None if k else self.bias
            if len(sums) > 2:
                add = -sums[-2] if add is None else add - sums[-2]
            heard = ops.aggregate(times(matrix, 2 if k else 1), sums[-1], add=add)
            sums.append(ops.linear(x, weights[k], heard))
        return sums[-1]
