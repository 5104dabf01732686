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
from vicinal.kernels.cpu.blocks import find_loops, gather_rows, renumber
from vicinal.kernels.cpu.fields import order_graphs, receptive_fields, select_roots
from vicinal.kernels.cpu.fingerprint import fingerprint
from vicinal.kernels.cpu.gin import gin_layer, gin_layer_gradient
from vicinal.kernels.cpu.launch import limit_this_thread
from vicinal.kernels.cpu.links import find_in_rows, keep_best
from vicinal.kernels.cpu.losses import cross_entropy
from vicinal.kernels.cpu.matching import claim_neighbours
from vicinal.kernels.cpu.neighbours import draw_arcs
from vicinal.kernels.cpu.normalisation import batch_norm, batch_norm_gradient, column_sums
from vicinal.kernels.cpu.paths import paths_between, paths_towards
from vicinal.kernels.cpu.products import (
    linear_gradients,
    padded,
    product,
)
from vicinal.kernels.cpu.selection import top_k, top_k_gradient
from vicinal.kernels.cpu.sequences import number_sequences
from vicinal.kernels.cpu.sparse_products import sparse_column_sums, sparse_gradients
from vicinal.kernels.cpu.structure import cut_ranges, group_by_key, permute
from vicinal.kernels.cpu.trees import leaves
from vicinal.kernels.cpu.typed_products import typed_outer, typed_product
from vicinal.kernels.cpu.walks import most_visited, walk

__all__ = [
    "activate",
    "activate_compressed",
    "batch_norm",
    "batch_norm_gradient",
    "claim_neighbours",
    "column_sums",
    "cross_entropy",
    "cut_ranges",
    "draw_arcs",
    "edge_dots",
    "expand",
    "extreme",
    "extreme_gradient",
    "find_in_rows",
    "find_loops",
    "fingerprint",
    "gather_rows",
    "gin_layer",
    "gin_layer_gradient",
    "group_by_key",
    "keep_best",
    "leaves",
    "limit_this_thread",
    "linear_gradients",
    "most_visited",
    "number_sequences",
    "order_graphs",
    "padded",
    "paths_between",
    "paths_towards",
    "permute",
    "product",
    "receptive_fields",
    "relu_gradient",
    "renumber",
    "select_roots",
    "softmax",
    "softmax_gradient",
    "sparse_column_sums",
    "sparse_gradients",
    "sum_and_dots",
    "top_k",
    "top_k_gradient",
    "typed_outer",
    "typed_product",
    "walk",
    "weighted_sum",
]
