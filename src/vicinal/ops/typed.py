"""Messages that pass through a matrix chosen by their edge. No matrix is built for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Features, Graph, arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.sparse import dense, is_sparse
from vicinal.ops import backend
from vicinal.ops.aggregation import aggregate
from vicinal.ops.backend import array, first_order, own_weights
from vicinal.ops.linear import linear


class TypedEdges:
    """A graph's arcs, grouped once by type for any number of calls to `typed_aggregate`.

    `gather` sums the arcs that share a type and a target, `runs` says where each type's sums
    start, and `scatter` adds them up at the targets.

    With `both_ways`, messages also run against the arcs, with types of their own from `count` on.
    Row `2i` of the result is then what node `i` hears along arcs, and row `2i + 1` against them.
    """

    def __init__(self, graph: Graph, types: Values, count: int, both_ways: bool = False) -> None:
        kinds = arrays.checked_indices(types, count, "types").astype(np.int64)
        if len(kinds) != graph.num_edges:
            raise InputError(f"There are {len(kinds)} types for {graph.num_edges} edges.")
        kinds = kinds if graph.order is None else kinds[graph.order]
        src, dst, weight, rows = graph.indices, graph.targets, graph.weight, graph.num_dst
        if both_ways:
            if graph.num_src != rows or 2 * max(rows, len(src)) > arrays.MOST_ITEMS:
                raise InputError("Messages can run both ways only on a whole graph of usual size.")
            src, dst = np.concatenate([src, dst]), np.concatenate([2 * dst, 2 * src + 1])
            kinds, count, rows = np.concatenate([kinds, kinds + count]), 2 * count, 2 * rows
            weight = None if weight is None else np.tile(weight, 2)
        pairs, pair = np.unique(kinds << 32 | dst, return_inverse=True)
        self.runs: Array = np.searchsorted(pairs, np.arange(count + 1) << 32)
        self.gather = Graph._grouped(src, pair, graph.num_src, len(pairs), weight)
        self.scatter = Graph._grouped(np.arange(len(pairs)), pairs & 0xFFFFFFFF, len(pairs), rows)


def typed_aggregate(edges: TypedEdges, x: Tensor, matrices: Tensor) -> Tensor:
    """`out[i] = sum over arcs j -> i of w_ji x[j] @ matrices[type of the arc]`."""
    backend.require_rows("x", x, edges.gather.num_src, "source nodes")
    if x.dim() != 2 or matrices.shape[:-1] != (len(edges.runs) - 1, x.shape[1]):
        raise InputError(
            f"Matrices of shape {tuple(matrices.shape)} do not fit the types and rows."
        )
    if backend.fused(x, matrices):
        return _Typed.apply(edges, x, matrices)
    sums = aggregate(edges.gather, x).split(np.diff(edges.runs).tolist())
    products = [rows @ matrix for rows, matrix in zip(sums, matrices, strict=True)]
    return aggregate(edges.scatter, torch.cat([x[:0] @ matrices.sum(0), *products]))


def mixed_aggregate(graph: Graph, x: Features, shares: Tensor, matrices: Tensor) -> Tensor:
    """`out[i] = sum over arcs j -> i and bases b of w_ji shares[arc, b] x[j] @ matrices[b]`."""
    bases, inputs, outputs = matrices.shape
    if is_sparse(x) or outputs <= inputs:
        mapped = linear(x, matrices.transpose(1, 2).flatten(0, 1))
        return aggregate(graph, mapped, weight=shares).unflatten(1, (bases, outputs)).sum(1)
    sums = aggregate(graph, dense(x).repeat(1, bases), weight=shares)
    return linear(sums, matrices.flatten(0, 1).T)


def _sum(graph: Graph, rows: Array) -> Array:
    return kernels.cpu.weighted_sum(graph.indptr, graph.indices, own_weights(graph), rows)


class _Typed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: TypedEdges, x: Tensor, matrices: Tensor) -> Tensor:
        sums = _sum(edges.gather, array(x))
        ctx.edges = edges
        ctx.save_for_backward(torch.from_numpy(sums), matrices)
        products = kernels.cpu.typed_product(edges.runs, sums, array(matrices))
        return torch.from_numpy(_sum(edges.scatter, products))

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        edges, (sums, matrices) = ctx.edges, map(array, ctx.saved_tensors)
        grads, by_x, by_matrices = _sum(edges.scatter.transposed, array(grad)), None, None
        if ctx.needs_input_grad[1]:
            by_sums = kernels.cpu.typed_product(edges.runs, grads, matrices.transpose(0, 2, 1))
            by_x = _sum(edges.gather.transposed, by_sums)
        if ctx.needs_input_grad[2]:
            by_matrices = kernels.cpu.typed_outer(edges.runs, sums, grads)
        return None, backend.tensor(by_x), backend.tensor(by_matrices)
