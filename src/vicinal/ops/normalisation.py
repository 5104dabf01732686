"""Batch normalisation, fused with the ReLU that usually follows it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order
from vicinal.ops.linear import linear


def batch_norm(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    training: bool,
    relu: bool = False,
) -> Tensor:
    """PyTorch's batch normalisation with its default constants, then ReLU if asked.

    A batch of one row has no variance, so it uses the running statistics even in training.
    """
    vectors = weight, bias, running_mean, running_var
    if x.dim() != 2 or {vector.shape for vector in vectors} != {x.shape[1:]}:
        raise InputError(f"Cannot normalise shape {tuple(x.shape)} as rows of {len(weight)}.")
    training = training and x.shape[0] > 1
    if training and backend.fused(x, *vectors):
        return _BatchNorm.apply(x, weight, bias, (running_mean, running_var), relu)
    # PyTorch's own gradient is wrong for a strided weight.
    out = F.batch_norm(x, running_mean, running_var, weight.contiguous(), bias, training)
    return F.relu(out, inplace=True) if relu else out


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        running: tuple[Tensor, Tensor],
        relu: bool,
    ) -> Tensor:
        vectors = array(weight), array(bias), array(running[0]), array(running[1])
        out, ctx.stats = kernels.cpu.batch_norm(array(x), vectors, relu)
        result, ctx.relu = torch.from_numpy(out), relu
        # Without ReLU the result is not needed, and the caller may then change it in place.
        ctx.save_for_backward(x, result if relu else x)
        return result

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, result = map(array, ctx.saved_tensors)
        grads = kernels.cpu.batch_norm_gradient(x, ctx.stats, result, array(grad), ctx.relu)
        return *map(torch.from_numpy, grads), None, None


class NormedLayer(NamedTuple):
    """The tensors of `relu(batch_norm(x @ weight.T))`."""

    weight: Tensor
    scale: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor


def normed_layers(x: Tensor, layers: Sequence[NormedLayer], *, training: bool) -> Tensor:
    """Several such layers as one step of autograd, whose overhead rules a batch of small graphs."""
    shape = x.shape
    if training and len(shape) == 2 and shape[0] > 1 and backend.fused(x, *chain(*layers)):
        return _NormedLayers.apply(x, layers, *chain(*(layer[:3] for layer in layers)))
    for weight, *vectors in layers:
        x = batch_norm(linear(x, weight), *vectors, training=training, relu=True)
    return x


class _NormedLayers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layers: Sequence[NormedLayer], *learned: Tensor) -> Tensor:
        rows, ctx.steps = array(x), []
        for layer in layers:
            weight, *vectors = map(array, layer)
            if weight.shape[1:] != rows.shape[1:] or {v.shape for v in vectors} != {
                weight.shape[:1]
            }:
                raise InputError(f"A layer of shape {weight.shape} cannot take shape {rows.shape}.")
            mapped = kernels.cpu.product(rows, weight.T)
            out, stats = kernels.cpu.batch_norm(mapped, vectors, True)
            ctx.steps.append((rows, weight, mapped, stats, out))
            rows = out
        result = torch.from_numpy(rows)
        # The arrays share these tensors' memory; saving them lets autograd notice an edit.
        ctx.save_for_backward(x, result, *learned[::3])
        return result

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _ = ctx.saved_tensors
        grads, learned, wants_x = array(grad), [], ctx.needs_input_grad[0]
        for place, (rows, weight, mapped, stats, out) in reversed(list(enumerate(ctx.steps))):
            grads, by_scale, by_bias = kernels.cpu.batch_norm_gradient(
                mapped, stats, out, grads, True
            )
            grads, by_weight, _ = kernels.cpu.linear_gradients(
                grads, rows, weight, wants_x or place > 0
            )
            learned += [by_bias, by_scale, by_weight]
        return (
            backend.tensor(grads if wants_x else None),
            None,
            *map(torch.from_numpy, learned[::-1]),
        )
