"""The linear map, for dense or sparse rows."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Features, SparseRows
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import as_features
from vicinal.ops import backend, gpu
from vicinal.ops.backend import array, first_order
from vicinal.ops.compressed import compressed_rows

LEAST_KERNEL_WORK = 1 << 19
"""Below this many multiplications, PyTorch's own product costs less than a step in Python."""


def linear(x: Features, weight: Tensor, add: Tensor | None = None) -> Tensor:
    """`x @ weight.T + add`, where `add` is a bias or a whole matrix. Sparse rows stay sparse."""
    x = as_features(x)
    shape, (height, width) = x.shape, weight.shape
    if shape[-1] != width:
        raise InputError(
            f"The features have shape {tuple(shape)}, but this layer takes rows of width {width}."
        )
    if add is not None and len(shape) == 2:
        backend.require_addend(add, shape[0], height)
    if isinstance(x, SparseRows):
        if backend.fused(x.values, weight, add):
            return _SparseLinear.apply(x.with_values(x.values.detach()), x.values, weight, add)
        if backend.on_gpu(weight, x.values, add):
            return gpu.WeightedSum.apply(x.structure, weight.T, x.values[:, None], add)
        rows, columns = x.coordinates()
        terms = weight.T[columns] * x.values[:, None]
        out = terms.new_zeros(len(x), len(weight)).index_add(0, rows, terms)
    elif (
        len(shape) == 2
        and shape[0] * height * width >= LEAST_KERNEL_WORK
        and backend.fused(x, weight, add)
    ):
        return _Linear.apply(x, weight, add)
    elif add is None or add.dim() == 1:
        return F.linear(x, weight, add)
    elif len(shape) == 2 and add.dtype == x.dtype:
        return torch.addmm(add, x, weight.T)
    else:
        out = F.linear(x, weight)
    return out if add is None else out + add


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, add: Tensor | None) -> Tensor:
        ctx.addend_dims = 0 if add is None else add.dim()
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(kernels.cpu.product(array(x), array(weight).T, backend.rows(add)))

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_add = ctx.needs_input_grad
        by_x = by_weight = by_add = None
        if sparse := compressed_rows(grad):
            if wants_x:
                by_x = _sparse_product(*sparse, array(weight))
            if wants_weight:
                by_weight = kernels.cpu.sparse_gradients(*sparse, len(weight), array(x))[0]
        elif wants_weight:
            by_x, by_weight, by_bias = kernels.cpu.linear_gradients(
                array(grad), array(x), array(weight), wants_x
            )
            if wants_add and ctx.addend_dims == 1:
                by_add = torch.from_numpy(by_bias)
        elif wants_x:
            by_x = kernels.cpu.product(array(grad), array(weight))
        if wants_add and by_add is None:
            by_add = backend.addend_gradient(grad, ctx.addend_dims)
        return backend.tensor(by_x if wants_x else None), backend.tensor(by_weight), by_add


def _sparse_product(
    indptr: Array, indices: Array, values: Array, right: Array, add: Tensor | None = None
) -> Array:
    """An aggregation in which each stored value is an arc from a row of `right`."""
    table, width = kernels.cpu.padded(right), right.shape[1]
    return kernels.cpu.weighted_sum(
        indptr, indices, values[:, None], table, backend.rows(add), width
    )


class _SparseLinear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: SparseRows, values: Tensor, weight: Tensor, add: Tensor | None
    ) -> Tensor:
        ctx.addend_dims = 0 if add is None else add.dim()
        ctx.structure = x.indptr, x.indices
        ctx.save_for_backward(values, weight)
        out = _sparse_product(x.indptr, x.indices, array(values), array(weight).T, add)
        return torch.from_numpy(out)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, weight = map(array, ctx.saved_tensors)
        _, wants_values, wants_weight, wants_add = ctx.needs_input_grad
        indptr, indices = ctx.structure
        table = kernels.cpu.padded(weight.T) if wants_values else array(None)
        sums, dots = kernels.cpu.sparse_gradients(
            indptr, indices, values, weight.shape[1], array(grad), table
        )
        by_values = torch.from_numpy(dots) if wants_values else None
        by_weight = torch.from_numpy(sums).T if wants_weight else None
        by_add = backend.addend_gradient(grad, ctx.addend_dims) if wants_add else None
        return None, by_values, by_weight, by_add
