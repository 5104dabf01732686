"""GIN's layer with batch normalisation, as one step of autograd."""

from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.arrays import Array
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order, own_weights


class NormedLayer(NamedTuple):
    """The tensors of `relu(batch_norm(x @ weight.T))`."""

    weight: Tensor
    scale: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor


def fused_gin(
    graph: Graph, x: Tensor, extra: Tensor | None, one: NormedLayer, two: NormedLayer
) -> Tensor | None:
    """`two(one([x + A x ; extra]))` in training; None if the separate ops must do it instead."""
    if not (graph.num_src == graph.num_dst > 1 and backend.fused(x, extra, *one, *two)):
        return None
    if extra is not None and extra.requires_grad:
        return None
    return _GIN.apply(graph, x, extra, (one, two), *one[:3], *two[:3])


def _arcs(graph: Graph) -> tuple[Array, ...]:
    return graph.indptr, graph.indices, own_weights(graph)


class _GIN(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, graph: Graph, x: Tensor, extra: Tensor | None, layers: Any, *learned: Tensor
    ) -> Tensor:
        rows, more = array(x), array(extra)
        one, two = arrays = [tuple(map(array, layer)) for layer in layers]
        hidden, width = len(one[0]), one[0].shape[1] - more.shape[1]
        wanted = (
            (graph.num_src, width),
            *[(hidden,)] * 4,
            (len(two[0]), hidden),
            *[two[0].shape[:1]] * 4,
        )
        shapes = tuple(each.shape for each in chain([rows], one[1:], two))
        if shapes != wanted or (extra is not None and len(more) != len(rows)):
            raise InputError(
                f"The features have shape {rows.shape}, but this layer takes {wanted[0]}."
            )
        ctx.graph, ctx.width = graph, width
        ctx.kept = kernels.cpu.gin_layer(_arcs(graph), rows, more, arrays)
        result = torch.from_numpy(ctx.kept[1][4])
        # The kept arrays share these tensors' memory; saving them lets autograd notice an edit.
        ctx.save_for_backward(result, *learned[::3])
        return result

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, wants_x = ctx.saved_tensors, ctx.needs_input_grad[1]
        by_x, learned = kernels.cpu.gin_layer_gradient(
            _arcs(ctx.graph.transposed), array(grad), ctx.kept, ctx.width * wants_x
        )
        return (
            None,
            backend.tensor(by_x if wants_x else None),
            None,
            None,
            *map(torch.from_numpy, learned),
        )
