"""Reduce each node's incoming messages, and score each edge."""

import math
from typing import Any, Literal, get_args

import torch
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError, unknown
from vicinal.graph import Features, Graph, mean_normalised
from vicinal.graph.sparse import dense
from vicinal.graph.transforms import uncorrected
from vicinal.ops import backend, gpu, library
from vicinal.ops.backend import array, first_order, indices_of, own_weights

Reduce = Literal["sum", "mean", "max", "min", "relu-max"]

_REDUCTIONS: tuple[Reduce, ...] = get_args(Reduce)
_KEPT_SIZE = 1 << 18


def aggregate(
    graph: Graph,
    x: Features,
    reduce: Reduce = "sum",
    *,
    weight: Tensor | None = None,
    add: Tensor | None = None,
) -> Tensor:
    """`out[i] = add[i] + reduce over arcs j -> i of w_ji x[j]`; with no arcs, the reduction is 0.

    Args:
        graph: Supplies the arcs and their weights `w`. A mean divides by a target's total weight.
        x: One row for each source, with any trailing shape.
        reduce: `relu-max` is `relu(max)` in one pass. Among tied maxima or minima, the first arc
            takes the whole gradient.
        weight: Differentiable factors for a sum or mean, of shape `(edges,)` or `(edges, heads)`,
            on top of the graph's own weights. Each head scales an equal share of a row.
        add: A bias of one row, or a row for each target, added in the same pass.
    """
    x = dense(x)
    backend.require_rows("x", x, graph.num_src, "source nodes")
    if x.dim() != 2:
        width, shape = math.prod(x.shape[1:]), (graph.num_dst, *x.shape[1:])
        out = aggregate(graph, x.reshape(len(x), width), reduce, weight=weight).view(shape)
        return out if add is None else out + add
    if not x.is_floating_point():
        x = x.to(torch.get_default_dtype())
    backend.require_addend(add, graph.num_dst, x.shape[1])
    if reduce not in _REDUCTIONS:
        raise unknown("reduction", reduce, _REDUCTIONS)
    adds = reduce in ("sum", "mean")
    if weight is not None and not adds:
        raise InputError("`weight` works with a sum or a mean, not with a max or min.")
    if library.tracing():
        tensors, shape = [x] if weight is None else [x, weight], (graph.num_dst, x.shape[1])
        out = _AGGREGATE(graph, tensors, [float(_REDUCTIONS.index(reduce))], shape, corrected=adds)
        return out if add is None else out + add
    if not adds:
        extreme = backend.choose(_Extreme.apply, gpu.extreme, _plain_extreme, x)
        out = extreme(uncorrected(graph), x, reduce)
        return out if add is None else out + add
    if reduce == "mean":
        graph = mean_normalised(graph)
    if weight is not None:
        backend.require_rows("weight", weight, graph.num_edges, "edges")
        weight = backend.in_csr_order(graph, weight[:, None] if weight.dim() == 1 else weight)
        weight = weight.to(x.dtype)
        if graph.weight is not None:
            weight = weight * graph.tensor("weight", x.device, x.dtype)[:, None]
    return weighted_sum(graph, x, weight, add)


def aggregate_constant(graph: Graph, x: Tensor) -> Tensor:
    """`aggregate(graph, x)`, remembered if `x` is large and constant. It must not be changed."""
    # A block is used only once.
    if (
        x.requires_grad
        or x.numel() < _KEPT_SIZE
        or not backend.fused(x)
        or graph.parent is not None
    ):
        return aggregate(graph, x)
    out = backend.remembered(
        graph, aggregate_constant, [array(x)], lambda: array(aggregate(graph, x))
    )
    return torch.from_numpy(out)


def segment_reduce(graph: Graph, x: Features, reduce: Reduce = "sum") -> Tensor:
    """One row for each graph of a batch, from the rows of its nodes; 0 for a graph with none."""
    return aggregate(graph.membership, x, reduce)


def edge_dot(graph: Graph, source: Tensor, target: Tensor, heads: int = 1) -> Tensor:
    """`<source[j], target[i]>` for each arc `j -> i` and head, of shape `(edges, heads)`."""
    backend.require_rows("source", source, graph.num_src, "source nodes")
    backend.require_rows("target", target, graph.num_dst, "target nodes")
    if source.dim() != 2 or source.shape[1:] != target.shape[1:]:
        raise InputError("source and target must be matrices of the same width.")
    require_heads(source.shape[1], heads)
    if library.tracing():
        return _EDGE_DOT(graph, [source, target], [float(heads)], (graph.num_edges, heads))
    dots = backend.choose(_EdgeDot.apply, gpu.EdgeDot.apply, _plain_edge_dot, source, target)
    return backend.in_given_order(graph, dots(graph, source, target, heads))


def _aggregate(graph: Graph, tensors: list[Tensor], settings: list[float]) -> Tensor:
    weight = tensors[1] if len(tensors) > 1 else None
    return aggregate(graph, tensors[0], _REDUCTIONS[int(settings[0])], weight=weight)


def _aggregate_back(
    graph: Graph, grad: Tensor, tensors: list[Tensor], settings: list[float]
) -> Tensor | None:
    reduce = _REDUCTIONS[int(settings[0])]
    if len(tensors) > 1 or reduce not in ("sum", "mean"):
        return None
    return weighted_sum(
        (graph if reduce == "sum" else mean_normalised(graph)).transposed, grad, None, None
    )


_AGGREGATE = library.register("aggregate", _aggregate, _aggregate_back)
_EDGE_DOT = library.register(
    "edge_dot", lambda graph, ends, heads: edge_dot(graph, ends[0], ends[1], int(heads[0]))
)


def weighted_sum(graph: Graph, x: Tensor, weight: Tensor | None, add: Tensor | None) -> Tensor:
    """The sum behind `aggregate`, with `weight` in CSR order and in place of the graph's own."""
    if weight is not None:
        require_heads(x.shape[1], weight.shape[1] if weight.dim() == 2 else 0)
    total = backend.choose(_WeightedSum.apply, gpu.WeightedSum.apply, _plain_sum, x, weight, add)
    return total(graph, x, weight, add)


def require_heads(width: int, heads: int) -> None:
    if heads < 1 or width % heads:
        raise InputError(f"A width of {width} cannot be shared equally among {heads} heads.")


def _by_head(values: Tensor, heads: int) -> Tensor:
    return values.unflatten(1, (heads, values.shape[1] // heads))


def plain_messages(graph: Graph, x: Tensor, weight: Tensor | None) -> Tensor:
    messages = x[indices_of(graph, "indices", x)]
    if weight is None and graph.weight is not None:
        weight = graph.tensor("weight", x.device, x.dtype)[:, None]
    if weight is None:
        return messages
    return (_by_head(messages, weight.shape[1]) * weight[:, :, None]).flatten(1)


def _plain_sum(graph: Graph, x: Tensor, weight: Tensor | None, add: Tensor | None) -> Tensor:
    # Half precision stops counting at a few hundred terms, so sums are kept in float32 at least.
    exact = x.to(torch.promote_types(x.dtype, torch.float32))
    messages = plain_messages(graph, exact, weight)
    out = messages.new_zeros(graph.num_dst, x.shape[1])
    out = out.index_add(0, indices_of(graph, "targets", x), messages).to(x.dtype)
    return out if add is None else out + add


def _plain_extreme(graph: Graph, x: Tensor, reduce: Reduce) -> Tensor:
    messages = plain_messages(graph, x, None)
    targets = indices_of(graph, "targets", x)[:, None].expand_as(messages)
    with torch.no_grad():
        best = x.new_zeros(graph.num_dst, x.shape[1]).scatter_reduce(
            0, targets, messages, "amin" if reduce == "min" else "amax", include_self=False
        )
        holds = (messages == best.gather(0, targets)) | messages.isnan()
        arcs = torch.arange(graph.num_edges, device=x.device)[:, None]
        winner = torch.full_like(best, graph.num_edges, dtype=torch.long)
        winner = winner.scatter_reduce(0, targets, arcs.where(holds, graph.num_edges), "amin")
    out = torch.cat([messages, x.new_zeros(1, x.shape[1])]).gather(0, winner)
    return out.relu() if reduce == "relu-max" else out


def _plain_edge_dot(graph: Graph, source: Tensor, target: Tensor, heads: int) -> Tensor:
    sent = source[indices_of(graph, "indices", source)]
    return _by_head(sent * target[indices_of(graph, "targets", target)], heads).sum(2)


def _sum_back(
    graph: Graph, values: Tensor, weight: Tensor | None, plus_own: bool = False
) -> Tensor:
    """Sum the targets' rows at the sources, with weights in the forward graph's CSR order."""
    back = graph.transposed
    assert back.order is not None
    weights = (
        own_weights(back) if weight is None else kernels.cpu.permute(array(weight), back.order)
    )
    rows = array(values)
    own = rows if plus_own else array(None)
    return torch.from_numpy(kernels.cpu.weighted_sum(back.indptr, back.indices, weights, rows, own))


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Graph, x: Tensor, weight: Tensor | None, add: Tensor | None
    ) -> Tensor:
        ctx.graph, ctx.addend_dims = graph, 0 if add is None else add.dim()
        ctx.adds_itself = add is x
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weight)
        weights = own_weights(graph) if weight is None else array(weight)
        out = kernels.cpu.weighted_sum(
            graph.indptr, graph.indices, weights, array(x), backend.rows(add)
        )
        return torch.from_numpy(out)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        _, wants_x, wants_weight, wants_add = ctx.needs_input_grad
        if ctx.adds_itself and weight is None:
            return None, _sum_back(ctx.graph, grad, None, plus_own=True), None, None
        by_add = backend.addend_gradient(grad, ctx.addend_dims) if wants_add else None
        if wants_x and wants_weight:
            back = ctx.graph.transposed
            weights = kernels.cpu.permute(array(weight), back.order)
            by_x, dots = kernels.cpu.sum_and_dots(
                back.indptr, back.indices, weights, array(grad), array(x)
            )
            by_weight = kernels.cpu.permute(dots, back.order, inverse=True)
            return None, torch.from_numpy(by_x), torch.from_numpy(by_weight), by_add
        return (
            None,
            _sum_back(ctx.graph, grad, weight) if wants_x else None,
            _dots(ctx.graph, x, grad, weight.shape[1]) if wants_weight else None,
            by_add,
        )


def _dots(graph: Graph, source: Tensor, target: Tensor, heads: int) -> Tensor:
    dots = kernels.cpu.edge_dots(graph.indptr, graph.indices, array(source), array(target), heads)
    return torch.from_numpy(dots)


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, source: Tensor, target: Tensor, heads: int) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(source, target)
        return _dots(graph, source, target, heads)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, target = ctx.saved_tensors
        _, wants_source, wants_target, _ = ctx.needs_input_grad
        return (
            None,
            _sum_back(ctx.graph, target, grad) if wants_source else None,
            _WeightedSum.apply(ctx.graph, source, grad, None) if wants_target else None,
            None,
        )


class _Extreme(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, reduce: Reduce) -> Tensor:
        out, won = kernels.cpu.extreme(
            graph.indptr, graph.indices, own_weights(graph), array(x), reduce, x.requires_grad
        )
        ctx.graph = graph
        ctx.save_for_backward(torch.from_numpy(won))
        return torch.from_numpy(out)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        back, won = ctx.graph.transposed, ctx.saved_tensors[0].numpy()
        by_x = kernels.cpu.extreme_gradient(
            back.indptr, back.indices, back.order, own_weights(back), won, array(grad)
        )
        return None, torch.from_numpy(by_x), None
