"""Bias, activation and dropout."""

from collections.abc import Callable
from typing import Any, Literal, overload

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError, unknown
from vicinal.graph import Features, SparseRows
from vicinal.graph.sparse import Rows, as_features
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order
from vicinal.ops.compressed import CompressedGradient

Activation = Literal["relu", "leaky-relu", "elu", "tanh", "none"]

_FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "leaky-relu": lambda x: F.leaky_relu(x, 0.1),
    "elu": F.elu,
    "tanh": torch.tanh,
    "none": lambda x: x,
}
# Compressing repays its own cost on large, wide matrices in which most entries are dropped.
_COMPRESS_SIZE, _COMPRESS_WIDTH, _COMPRESS_RATE = 1 << 20, 128, 0.3


@overload
def activate(
    x: Tensor, activation: Activation = ..., *, bias: Tensor | None = ..., dropout: float = ...
) -> Tensor: ...
@overload
def activate(
    x: Tensor,
    activation: Activation = ...,
    *,
    bias: Tensor | None = ...,
    dropout: float = ...,
    compress: bool,
) -> Features: ...
def activate(
    x: Tensor,
    activation: Activation = "relu",
    *,
    bias: Tensor | None = None,
    dropout: float = 0.0,
    compress: bool = False,
) -> Features:
    """`dropout(activation(x + bias))`. Pass a rate of 0 outside training.

    The mask comes from PyTorch's random generator. With `compress`, the result may be
    `SparseRows`, on which `linear` and its gradients skip the zeros.
    """
    if activation not in _FUNCTIONS:
        raise unknown("activation", activation, _FUNCTIONS)
    backend.require_rate(dropout)
    if bias is not None and bias.shape != x.shape[-1:]:
        raise InputError(f"A bias of shape {tuple(bias.shape)} does not fit {tuple(x.shape)}.")
    kernel = backend.fused(x, bias) and x.numel() > 0 and x.dim() > 0
    if not kernel or activation != "relu":
        x, bias = _FUNCTIONS[activation](x if bias is None else x + bias), None
        if not (kernel and dropout):
            return F.dropout(x, dropout) if dropout else x
    relu, rate = activation == "relu", float(dropout)
    seed = backend.dropout_seed(rate)
    large = x.dim() == 2 and x.numel() >= _COMPRESS_SIZE and x.shape[1] >= _COMPRESS_WIDTH
    if compress and relu and large and rate >= _COMPRESS_RATE:
        values, (indptr, indices) = _Compress.apply(x, bias, rate, seed)
        return SparseRows(indptr, indices, values, x.shape[1])
    return _Activate.apply(x, bias, relu, rate, seed)


def dropout(x: Rows, rate: float) -> Rows:
    """Dropout at this rate; of sparse rows, only the stored values are touched."""
    if not rate:
        return x
    rows: Any = as_features(x)
    if isinstance(rows, SparseRows):
        return rows.with_values(activate(rows.values, "none", dropout=rate))  # type: ignore[return-value]
    return activate(rows, "none", dropout=rate)  # type: ignore[return-value]


def _gradients(ctx: Any, by_x: Tensor) -> tuple[Tensor, Tensor | None]:
    wanted = ctx.needs_input_grad[1]
    return by_x, backend.addend_gradient(by_x, 1) if wanted else None


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, bias: Tensor | None, relu: bool, rate: float, seed: int
    ) -> Tensor:
        out = kernels.cpu.activate(array(x), backend.rows(bias), relu=relu, rate=rate, seed=seed)
        result = torch.from_numpy(out)
        ctx.rate, ctx.seed = rate, seed
        ctx.save_for_backward(result if relu else None)
        return result

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (result,) = ctx.saved_tensors
        if result is None:
            by_x = kernels.cpu.activate(array(grad), relu=False, rate=ctx.rate, seed=ctx.seed)
        else:
            by_x = kernels.cpu.relu_gradient(array(grad), array(result), 1 / (1 - ctx.rate))
        return *_gradients(ctx, torch.from_numpy(by_x)), None, None, None


class _Compress(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor | None, rate: float, seed: int) -> Any:
        *structure, values = kernels.cpu.activate_compressed(
            array(x), backend.rows(bias), rate=rate, seed=seed
        )
        ctx.structure, ctx.width, ctx.rate = structure, x.shape[1], rate
        result = torch.from_numpy(values)
        ctx.save_for_backward(result)
        return result, structure

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple[Tensor | None, ...]:
        indptr, indices = ctx.structure
        by_values = kernels.cpu.relu_gradient(
            array(grad), array(ctx.saved_tensors[0]), 1 / (1 - ctx.rate)
        )
        by_x = CompressedGradient((indptr, indices, by_values), ctx.width)
        return *_gradients(ctx, by_x), None, None
