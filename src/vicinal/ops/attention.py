"""Attention over each node's incoming arcs. Only a number for each arc and head is kept."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.ops import activation, backend, gpu, library
from vicinal.ops.aggregation import require_heads, weighted_sum
from vicinal.ops.backend import array, first_order, indices_of


def edge_softmax(graph: Graph, scores: Tensor) -> Tensor:
    """The softmax of `(edges,)` or `(edges, heads)` scores over the arcs into each node."""
    backend.require_rows("scores", scores, graph.num_edges, "edges")
    if scores.dim() == 1:
        return edge_softmax(graph, scores[:, None])[:, 0]
    if library.tracing():
        return _EDGE_SOFTMAX(graph, [scores], [], scores.shape)
    scores = backend.in_csr_order(graph, scores)
    if scores.dim() == 2 and backend.on_gpu(scores):
        return backend.in_given_order(graph, gpu.EdgeSoftmax.apply(graph, scores))
    alpha = _softmax(graph, None, None, scores, 1.0)
    return backend.in_given_order(graph, alpha)


def attention(
    graph: Graph,
    values: Tensor,
    source_score: Tensor,
    target_score: Tensor,
    *,
    slope: float = 0.2,
    dropout: float = 0.0,
    add: Tensor | None = None,
) -> Tensor:
    """`out[i] = sum_j alpha_ij values[j]`, for each head's share of the columns.

    `alpha_ij` is the softmax over arcs `j -> i` of `leaky_relu(source_score[j] + target_score[i])`,
    then dropped out at the rate `dropout`. Scores have a column for each head. The graph's own
    weights play no part. `add` is as in `aggregate`.
    """
    backend.require_rows("values", values, graph.num_src, "source nodes")
    backend.require_rows("source_score", source_score, graph.num_src, "source nodes")
    backend.require_rows("target_score", target_score, graph.num_dst, "target nodes")
    if values.dim() != 2:
        raise InputError("values must be a matrix, with the heads side by side.")
    backend.require_addend(add, graph.num_dst, values.shape[1])
    if library.tracing():
        tensors, shape = [values, source_score, target_score], (graph.num_dst, values.shape[1])
        out = _ATTENTION(graph, tensors, [float(slope), float(dropout)], shape, random=dropout > 0)
        return out if add is None else out + add
    if backend.on_gpu(values, source_score, target_score, add):
        require_heads(values.shape[1], _heads(source_score, target_score))
        backend.require_rate(dropout)
        settings = float(slope), float(dropout), backend.dropout_seed(dropout)
        return gpu.Attention.apply(graph, values, source_score, target_score, add, *settings)
    alpha = _softmax(graph, source_score, target_score, None, float(slope))
    return weighted_sum(graph, values, activation.dropout(alpha, dropout), add)


_EDGE_SOFTMAX = library.register("edge_softmax", lambda graph, own, _: edge_softmax(graph, own[0]))
_ATTENTION = library.register(
    "attention",
    lambda graph, own, settings: attention(graph, *own, slope=settings[0], dropout=settings[1]),
)


def _heads(*terms: Tensor | None) -> int:
    first, *others = (term.shape[1:] for term in terms if term is not None)
    if len(first) != 1 or any(shape != first for shape in others):
        raise InputError("Scores must be matrices with one column for each head.")
    return first[0]


def _softmax(
    graph: Graph, source: Tensor | None, target: Tensor | None, edge: Tensor | None, slope: float
) -> Tensor:
    _heads(source, target, edge)
    softmax = _Softmax.apply if backend.fused(source, target, edge) else _plain_softmax
    return softmax(graph, source, target, edge, slope)


def _plain_softmax(
    graph: Graph, source: Tensor | None, target: Tensor | None, edge: Tensor | None, slope: float
) -> Tensor:
    ends = (source, "indices"), (target, "targets")
    terms = [term[indices_of(graph, end, term)] for term, end in ends if term is not None]
    scores = F.leaky_relu(torch.stack(terms if edge is None else [*terms, edge]).sum(0), slope)
    targets = indices_of(graph, "targets", scores)
    zeros = scores.new_zeros(graph.num_dst, scores.shape[1])
    spread = targets[:, None].expand_as(scores)
    top = zeros.scatter_reduce(0, spread, scores.detach(), "amax", include_self=False)
    shares = (scores - top[targets]).exp()
    return shares / zeros.to(shares.dtype).index_add(0, targets, shares)[targets]


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        graph: Graph,
        source: Tensor | None,
        target: Tensor | None,
        edge: Tensor | None,
        slope: float,
    ) -> Tensor:
        terms = array(source), array(target), array(edge)
        heads = max(term.shape[1] for term in terms)
        alpha = torch.from_numpy(
            kernels.cpu.softmax(graph.indptr, graph.indices, terms, slope, heads)
        )
        ctx.graph, ctx.slope = graph, slope
        ctx.save_for_backward(source, target, edge, alpha)
        return alpha

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graph = ctx.graph
        source, target, edge, alpha = map(array, ctx.saved_tensors)
        by_arc, by_target = kernels.cpu.softmax_gradient(
            graph.indptr, graph.indices, (source, target, edge), ctx.slope, alpha, array(grad)
        )
        _, wants_source, wants_target, wants_edge, _ = ctx.needs_input_grad
        by_source = None
        if wants_source:
            back = graph.transposed
            by_source = torch.from_numpy(
                kernels.cpu.weighted_sum(back.indptr, back.order, array(None), by_arc)
            )
        return (
            None,
            by_source,
            torch.from_numpy(by_target) if wants_target else None,
            torch.from_numpy(by_arc) if wants_edge else None,
            None,
        )
