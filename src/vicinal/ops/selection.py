"""The k largest messages in each column."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.arrays import beside
from vicinal.graph.transforms import uncorrected
from vicinal.ops import backend, gpu, library
from vicinal.ops.aggregation import plain_messages
from vicinal.ops.backend import array, first_order, indices_of, own_weights


def top_k(graph: Graph, x: Tensor, k: int) -> Tensor:
    """For each target and column, the `k` largest of `w_ji x[j]`, largest first.

    The result has shape `(targets, k, columns)`. A node with fewer than `k` arcs has zeros added
    before sorting, so they outrank negative values. Memory does not depend on the degrees.
    """
    backend.require_rows("x", x, graph.num_src, "source nodes")
    if x.dim() != 2 or k < 1:
        raise InputError("top_k takes a matrix, and k of at least 1.")
    if library.tracing():
        return _TOP_K(graph, [x], [float(k)], (graph.num_dst, k, x.shape[1]), corrected=False)
    # The kernel numbers a node's arcs in float32.
    countable = max(k, graph.num_edges) < 1 << 24 or max(k, np.diff(graph.indptr).max()) < 1 << 24
    return backend.choose(_TopK.apply if countable else _plain_top_k, gpu.top_k, _plain_top_k, x)(
        uncorrected(graph), x, k
    )


_TOP_K = library.register("top_k", lambda graph, own, k: top_k(graph, own[0], int(k[0])))


def _plain_top_k(graph: Graph, x: Tensor, k: int) -> Tensor:
    degree = indices_of(graph, "indptr", x).diff()
    missing = (k - np.diff(graph.indptr)).clip(min=0)
    padding = beside(x, np.arange(graph.num_dst).repeat(missing))
    owner = torch.cat([indices_of(graph, "targets", x), padding])
    values = torch.cat([plain_messages(graph, x, None), x.new_zeros(len(padding), x.shape[1])])
    values, order = values.sort(dim=0, descending=True, stable=True)
    values = values.gather(0, owner[order].argsort(dim=0, stable=True))
    sizes = degree.clamp(min=k)
    return values[(sizes.cumsum(0) - sizes)[:, None] + torch.arange(k, device=x.device)]


class _TopK(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, k: int) -> Tensor:
        out, tags = kernels.cpu.top_k(graph.indptr, graph.indices, own_weights(graph), array(x), k)
        ctx.graph = graph
        ctx.save_for_backward(torch.from_numpy(tags))
        return torch.from_numpy(out)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graph, tags = ctx.graph, array(ctx.saved_tensors[0])
        by_x = kernels.cpu.top_k_gradient(
            graph.indptr, graph.indices, own_weights(graph), tags, array(grad), graph.num_src
        )
        return None, torch.from_numpy(by_x), None
