"""Batch normalisation, fused with the ReLU that usually follows it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal.errors import InputError
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order

_MOMENTUM, _EPS = 0.1, 1e-5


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
    if x.dim() != 2 or any(vector.shape != x.shape[1:] for vector in vectors):
        raise InputError(f"Cannot normalise shape {tuple(x.shape)} as rows of {len(weight)}.")
    training = training and x.shape[0] > 1
    if training and backend.fused(x, *vectors):
        return _BatchNorm.apply(x, weight, bias, (running_mean, running_var), relu)
    out = F.batch_norm(x, running_mean, running_var, weight, bias, training, _MOMENTUM, _EPS)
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
        from vicinal.kernels import cpu

        out, mean, variance = cpu.batch_norm(array(x), array(weight), array(bias), _EPS, relu)
        unbiased = variance * (len(out) / (len(out) - 1))
        for kept, seen in zip(running, (mean, unbiased), strict=True):
            kept.lerp_(torch.from_numpy(seen), _MOMENTUM)
        result = torch.from_numpy(out)
        ctx.mean, ctx.deviation, ctx.relu = mean, np.sqrt(variance + _EPS), relu
        # Without ReLU the result is not needed, and the caller may then change it in place.
        ctx.save_for_backward(x, weight, result if relu else x)
        return result

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from vicinal.kernels import cpu

        x, weight, result = map(array, ctx.saved_tensors)
        grads = cpu.batch_norm_gradient(
            x, ctx.mean, ctx.deviation, weight, result, array(grad), ctx.relu
        )
        return *map(torch.from_numpy, grads), None, None
