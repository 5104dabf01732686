"""The ops on the Triton kernels. Edge values are in CSR order, and shapes are already checked."""

from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from vicinal import kernels
from vicinal.graph import Graph, arrays
from vicinal.ops.backend import first_order

if TYPE_CHECKING:
    from vicinal.kernels.cuda import Segments


class _Arcs(NamedTuple):
    """A graph's structure on one device."""

    graph: Graph
    device: torch.device

    def part(self, name: str) -> Tensor:
        return self.graph.tensor(name, self.device, torch.int32)

    @property
    def segments(self) -> "Segments":
        def send(values: arrays.Array) -> Tensor:
            return arrays.sent(torch.tensor(values, dtype=torch.int32), self.device)

        return self.graph.derived(
            (_Arcs, self.device), lambda: kernels.cuda.segments_of(self.graph.indptr, send)
        )

    @property
    def weight(self) -> Tensor | None:
        if self.graph.weight is None:
            return None
        return self.graph.tensor("weight", self.device, torch.float32)[:, None]

    @property
    def back(self) -> "_Arcs":
        return _Arcs(self.graph.transposed, self.device)

    def sum(self, x: Tensor, weight: Tensor | None, add: Tensor | None = None) -> Tensor:
        dtype = x.dtype if add is None else torch.promote_types(x.dtype, add.dtype)
        return kernels.cuda.weighted_sum(
            self.segments, self.part("indices"), x, weight, add=add, dtype=dtype
        )

    def sum_back(self, grad: Tensor, weight: Tensor | None, **selection: Any) -> Tensor:
        """Sum the targets' rows at the sources, with weights in this graph's CSR order."""
        back = self.back
        return kernels.cuda.weighted_sum(
            back.segments, back.part("indices"), grad, weight, order=back.part("order"), **selection
        )

    def at_targets(self, by_arc: Tensor) -> Tensor:
        return kernels.cuda.weighted_sum(self.segments, None, by_arc)

    def at_sources(self, by_arc: Tensor) -> Tensor:
        return kernels.cuda.weighted_sum(self.back.segments, self.back.part("order"), by_arc)

    def dots(self, source: Tensor, target: Tensor, heads: int) -> Tensor:
        return kernels.cuda.edge_dots(
            self.part("indices"), self.part("targets"), source, target, heads
        )


def _packed(*tensors: Tensor | None) -> list[Any]:
    return [None if each is None else each.contiguous() for each in tensors]


def _addend_gradient(ctx: Any, grad: Tensor) -> Tensor | None:
    if not ctx.addend_dims:
        return None
    return grad if ctx.addend_dims == 2 else grad.sum(0)


class WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Graph, x: Tensor, weight: Tensor | None, add: Tensor | None
    ) -> Tensor:
        ctx.arcs = arcs = _Arcs(graph, x.device)
        ctx.addend_dims = add.dim() if add is not None and ctx.needs_input_grad[3] else 0
        x, weight, add = _packed(x, weight, add)
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weight)
        return arcs.sum(x, arcs.weight if weight is None else weight, add)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), arcs, grad, by_x = ctx.saved_tensors, ctx.arcs, grad.contiguous(), None
        if ctx.needs_input_grad[1]:
            by_x = (
                arcs.back.sum(grad, arcs.back.weight)
                if weight is None
                else arcs.sum_back(grad, weight)
            )
        by_weight = None if x is None else arcs.dots(x, grad, weight.shape[1])
        return None, by_x, by_weight, _addend_gradient(ctx, grad)


class EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, source: Tensor, target: Tensor, heads: int) -> Tensor:
        ctx.arcs, (source, target) = _Arcs(graph, source.device), _packed(source, target)
        ctx.save_for_backward(source, target)
        return ctx.arcs.dots(source, target, heads).to(torch.result_type(source, target))

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (source, target), grad = ctx.saved_tensors, grad.contiguous()
        by_source = ctx.arcs.sum_back(target, grad) if ctx.needs_input_grad[1] else None
        return (
            None,
            by_source,
            ctx.arcs.sum(source, grad) if ctx.needs_input_grad[2] else None,
            None,
        )


class Largest(torch.autograd.Function):
    """The `k` largest messages, of shape `(k, targets, columns)`, with zeros after the last."""

    @staticmethod
    def forward(ctx: Any, graph: Graph, x: Tensor, k: int, sign: float) -> Tensor:
        ctx.arcs = arcs = _Arcs(graph, x.device)
        operands = arcs.segments, arcs.part("indices"), x.contiguous(), arcs.weight, sign
        found = [kernels.cuda.extreme(*operands)]
        while len(found) < k:
            found.append(kernels.cuda.extreme(*operands, found[-1]))
        values, winners = zip(*found, strict=True)
        ctx.save_for_backward(*winners)
        return (values[0][None] if k == 1 else torch.stack(values)).to(x.dtype)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        total = None
        for own, won in zip(grad.contiguous(), ctx.saved_tensors, strict=True):
            total = ctx.arcs.sum_back(own, ctx.arcs.weight, won=won, add=total, dtype=torch.float32)
        return None, total, None, None


def extreme(graph: Graph, x: Tensor, reduce: str) -> Tensor:
    out = Largest.apply(graph, x, 1, -1.0 if reduce == "min" else 1.0).squeeze(0)
    return out.relu() if reduce == "relu-max" else out.clone()


def top_k(graph: Graph, x: Tensor, k: int) -> Tensor:
    # The padding's zeros outrank negative messages.
    return (
        Largest.apply(graph, x, k, 1.0).transpose(0, 1).sort(dim=1, descending=True, stable=True)[0]
    )


class EdgeSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: Graph, scores: Tensor) -> Tensor:
        ctx.arcs, scores = _Arcs(graph, scores.device), scores.contiguous()
        totals = kernels.cuda.log_sum_exp(ctx.arcs.segments, None, scores, None, 1.0)
        ctx.save_for_backward(scores, totals)
        terms = None, ctx.arcs.part("targets"), scores, None, 1.0, totals
        return kernels.cuda.arc_weights(terms).to(scores.dtype)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scores, totals = ctx.saved_tensors
        terms = None, ctx.arcs.part("targets"), scores, None, 1.0, totals
        pulls = kernels.cuda.arc_weights(terms).mul_(grad)
        return None, kernels.cuda.score_gradient(terms, pulls, ctx.arcs.at_targets(pulls))


class Attention(torch.autograd.Function):
    """It keeps a log-sum-exp for each target and head, and works the weights out again from that."""

    @staticmethod
    def forward(
        ctx: Any, graph: Graph, values: Tensor, source: Tensor, target: Tensor, add: Tensor | None,
        slope: float, rate: float, seed: int,
    ) -> Tensor:  # fmt: skip
        ctx.arcs = arcs = _Arcs(graph, values.device)
        ctx.slope, ctx.dropout = slope, (rate, seed)
        ctx.addend_dims = add.dim() if add is not None and ctx.needs_input_grad[4] else 0
        values, source, target, add = _packed(values, source, target, add)
        totals = kernels.cuda.log_sum_exp(
            arcs.segments, arcs.part("indices"), source, target, slope
        )
        ctx.save_for_backward(values, source, target, totals)
        terms = arcs.part("indices"), arcs.part("targets"), source, target, slope, totals
        return arcs.sum(values, kernels.cuda.arc_weights(terms, rate, seed), add)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (values, source, target, totals), arcs, grad = (
            ctx.saved_tensors,
            ctx.arcs,
            grad.contiguous(),
        )
        terms = arcs.part("indices"), arcs.part("targets"), source, target, ctx.slope, totals
        weights = kernels.cuda.arc_weights(terms, *ctx.dropout)
        by_values = arcs.sum_back(grad, weights) if ctx.needs_input_grad[1] else None
        pulls = weights.mul_(arcs.dots(values, grad, weights.shape[1]))
        by_arc = kernels.cuda.score_gradient(terms, pulls, arcs.at_targets(pulls))
        by_scores = arcs.at_sources(by_arc), arcs.at_targets(by_arc)
        return None, by_values, *by_scores, _addend_gradient(ctx, grad), None, None, None
