"""Numba kernels on C-contiguous float32 arrays, int64 row pointers and int32 indices.

They check nothing: `Graph` and the ops have checked indices and shapes already.
"""

from vicinal.kernels.cpu.activation import activate, activate_compressed, expand, relu_gradient
from vicinal.kernels.cpu.aggregation import (
    edge_dots,
    extreme,
    extreme_gradient,
    sum_and_dots,
    weighted_sum,
)
from vicinal.kernels.cpu.attention import softmax, softmax_gradient
from vicinal.kernels.cpu.fingerprint import fingerprint
from vicinal.kernels.cpu.losses import cross_entropy
from vicinal.kernels.cpu.normalisation import batch_norm, batch_norm_gradient, column_sums
from vicinal.kernels.cpu.products import (
    linear_gradients,
    padded,
    product,
)
from vicinal.kernels.cpu.sparse_products import sparse_column_sums, sparse_gradients
from vicinal.kernels.cpu.structure import cut_ranges, group_by_key, permute

__all__ = [
    "activate",
    "activate_compressed",
    "batch_norm",
    "batch_norm_gradient",
    "column_sums",
    "cross_entropy",
    "cut_ranges",
    "edge_dots",
    "expand",
    "extreme",
    "extreme_gradient",
    "group_by_key",
    "padded",
    "permute",
    "product",
    "relu_gradient",
    "softmax",
    "softmax_gradient",
    "sparse_gradients",
    "sparse_column_sums",
    "sum_and_dots",
    "fingerprint",
    "linear_gradients",
    "weighted_sum",
]
