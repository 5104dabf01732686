"""Batch normalisation, fused with the ReLU that usually follows it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order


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
