"""A row of numbers for each node or graph that sums up its surroundings, for models of tables."""

import numpy as np
import torch
from torch import Tensor

from vicinal import ops
from vicinal.graph import Features, Graph, Inputs, unweighted
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import dense, matrix_of

_MOST_KEPT_WIDTH, _COMPONENTS, _MOST_FITTED_ROWS = 100, 48, 20_000


def projection(x: Features, seed: int) -> Array:
    """Directions that hold most of some wide features, by a randomised SVD; none for narrow ones."""
    if x.shape[1] <= _MOST_KEPT_WIDTH:
        return np.zeros((0, 0), np.float32)
    rng = np.random.default_rng(seed)
    rows = matrix_of(x)[np.sort(rng.permutation(len(x))[:_MOST_FITTED_ROWS])]
    basis = rng.standard_normal((x.shape[1], _COMPONENTS + 8), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    small = rows @ basis
    return np.ascontiguousarray(
        basis @ np.linalg.eigh(small.T @ small)[1][:, : -_COMPONENTS - 1 : -1]
    )


def _narrow(x: Features, directions: Array) -> Tensor:
    return ops.linear(x, torch.from_numpy(directions.T)) if directions.size else dense(x)


def _around(graph: Graph, h: Tensor, extremes: bool) -> list[Tensor]:
    """Means over one and two hops of the features, and of the degree."""
    degree = torch.tensor(np.log1p(np.diff(graph.indptr)), dtype=h.dtype)[:, None]
    near = ops.aggregate(graph, own := torch.cat([h, degree], dim=1), "mean")
    parts = [degree, near, ops.aggregate(graph, near, "mean")]
    return parts + [
        ops.aggregate(unweighted(graph), own, how) for how in ("max", "min") if extremes
    ]


@torch.no_grad()
def of_nodes(inputs: Inputs, directions: Array, directed: bool) -> Array:
    graph, h = inputs.graph, _narrow(inputs.x, directions)
    parts = [h, *_around(graph, h, extremes=h.shape[1] < _COMPONENTS)]
    return torch.cat(parts + (_around(graph.reversed, h, False) if directed else []), dim=1).numpy()


@torch.no_grad()
def of_graphs(inputs: Inputs, directions: Array) -> Array:
    graph, h = inputs.graph, _narrow(inputs.x, directions)
    own = torch.cat([h, torch.tensor(np.diff(graph.indptr), dtype=h.dtype)[:, None]], dim=1)
    # How often a feature meets itself along an edge.
    own = torch.cat([own, h * ops.aggregate(graph, h), torch.ones(len(h), 1)], dim=1)
    sums, means = (ops.segment_reduce(graph, own, how) for how in ("sum", "mean"))
    return torch.cat([sums.asinh(), means], dim=1).numpy()
