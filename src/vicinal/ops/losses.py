"""Losses."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The loss summed over the rows. A row whose label is -1 is left out."""
    if logits.dim() != 2 or labels.shape != logits.shape[:1] or not logits.shape[1]:
        raise InputError(f"Labels of shape {tuple(labels.shape)} do not fit {tuple(logits.shape)}.")
    if backend.fused(logits):
        return _CrossEntropy.apply(logits, labels.long())
    return F.cross_entropy(logits, labels.long(), ignore_index=-1, reduction="sum")


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        classes = array(labels)
        if classes.min(initial=0) < -1 or classes.max(initial=0) >= logits.shape[1]:
            raise InputError(f"Labels must be from -1 to {logits.shape[1] - 1}.")
        loss, grad = kernels.cpu.cross_entropy(array(logits), classes)
        ctx.save_for_backward(torch.from_numpy(grad))
        return logits.new_full((), loss)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (shares,) = ctx.saved_tensors
        return torch.mul(
            shares, grad, out=torch.from_numpy(kernels.cpu.buffers.empty(*shares.shape))
        ), None
