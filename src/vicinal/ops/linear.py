"""The linear map, for dense or sparse rows."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal.errors import InputError
from vicinal.graph import Features, SparseRows
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import as_features
from vicinal.ops import backend
from vicinal.ops.backend import array, first_order
from vicinal.ops.compressed import compressed_rows


def linear(x: Features, weight: Tensor, add: Tensor | None = None) -> Tensor:
    """`x @ weight.T + add`, where `add` is a bias or a whole matrix. Sparse rows stay sparse."""
    x = as_features(x)
    if weight.dim() != 2 or x.shape[-1] != weight.shape[1]:
        raise InputError(
            f"The features have shape {tuple(x.shape)}, but this layer takes rows of width "
            f"{weight.shape[-1]}."
        )
    if len(x.shape) == 2:
        backend.require_addend(add, x.shape[0], weight.shape[0])
    if isinstance(x, SparseRows):
        if backend.fused(x.values, weight, add):
            return _SparseLinear.apply(x.with_values(x.values.detach()), x.values, weight, add)
        rows, columns = x.coordinates()
        terms = weight.T[columns] * x.values[:, None]
        out = terms.new_zeros(len(x), len(weight)).index_add(0, rows, terms)
    elif x.dim() == 2 and backend.fused(x, weight, add):
        return _Linear.apply(x, weight, add)
    else:
        out = F.linear(x, weight)
    return out if add is None else out + add


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, add: Tensor | None) -> Tensor:
        from vicinal.kernels import cpu

        ctx.addend_dims = 0 if add is None else add.dim()
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(cpu.product(array(x), array(weight).T, backend.rows(add)))

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from vicinal.kernels import cpu

        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_add = ctx.needs_input_grad
        by_x = by_weight = None
        if sparse := compressed_rows(grad):
            if wants_x:
                by_x = _sparse_product(*sparse, array(weight))
            if wants_weight:
                by_weight = cpu.sparse_gradients(*sparse, len(weight), array(x))[0]
        else:
            grads = array(grad)
            if wants_x:
                by_x = cpu.product(grads, array(weight))
            if wants_weight:
                by_weight = cpu.transposed_product(grads, array(x))
        by_add = backend.addend_gradient(grad, ctx.addend_dims) if wants_add else None
        return backend.tensor(by_x), backend.tensor(by_weight), by_add


def _sparse_product(
    indptr: Array, indices: Array, values: Array, right: Array, add: Tensor | None = None
) -> Array:
    """An aggregation in which each stored value is an arc from a row of `right`."""
    from vicinal.kernels import cpu

    table, width = cpu.padded(right), right.shape[1]
    return cpu.weighted_sum(indptr, indices, values[:, None], table, backend.rows(add), width)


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
        from vicinal.kernels import cpu

        values, weight = map(array, ctx.saved_tensors)
        _, wants_values, wants_weight, wants_add = ctx.needs_input_grad
        table = cpu.padded(weight.T) if wants_values else array(None)
        sums, dots = cpu.sparse_gradients(
            *ctx.structure, values, weight.shape[1], array(grad), table
        )
        by_values = torch.from_numpy(dots) if wants_values else None
        by_weight = torch.from_numpy(sums).T if wants_weight else None
        by_add = backend.addend_gradient(grad, ctx.addend_dims) if wants_add else None
        return None, by_values, by_weight, by_add
