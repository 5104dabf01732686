"""Sorting and reordering arcs."""

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share


@compiled
def _place(part: int, parts: int, keys: Array, starts: Array, order: Array) -> None:
    """`starts[key + 1]` is a key's cursor, which ends where the next key starts."""
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for item in range(len(keys)):
        order[starts[keys[item] + 1]] = item
        starts[keys[item] + 1] += 1


@compiled
def _permute(part: int, parts: int, order: Array, inverse: bool, rows: Array, out: Array) -> None:
    first, last = even_share(part, parts, len(order))
    width = rows.shape[1]
    for item in range(first, last):
        simd.fetch(out if inverse else rows, simd.at(order, min(item + 24, last - 1)) * width)
        other = simd.at(order, item)
        source, target = (item, other) if inverse else (other, item)
        for column in range(width):
            out[np.uint64(target), column] = simd.at(rows, source * width + column)


@compiled
def _cut(
    part: int, parts: int, starts: Array, indptr: Array, indices: Array, offsets: Array,
    nodes: Array, arcs: Array, new_indptr: Array, new_indices: Array,
) -> None:  # fmt: skip
    count = 0
    for member in range(len(starts)):
        shift = starts[member] - offsets[member]
        for node in range(offsets[member], offsets[member + 1]):
            nodes[node], new_indptr[node] = node + shift, count
            for arc in range(indptr[node + shift], indptr[node + shift + 1]):
                arcs[count], new_indices[count] = arc, indices[arc] - shift
                count += 1
    new_indptr[-1] = count


_CUT = Kernel(_cut)
_PLACE, _PERMUTE = Kernel(_place), Kernel(_permute)


def permute(rows: Array, order: Array, inverse: bool = False) -> Array:
    """`rows[order]` for a permutation `order` or, with `inverse`, the step that undoes it."""
    out = empty(*rows.shape)
    _PERMUTE(4 * rows.size, order, inverse, rows, out)
    return out


def group_by_key(keys: Array, groups: int) -> tuple[Array, Array]:
    """A stable counting sort of int32 keys: where each group starts, and the items in order."""
    starts, order = np.zeros(groups + 2, np.int64), np.empty(len(keys), np.int32)
    _PLACE(0, keys, starts, order)
    return starts[:-1], order


def cut_ranges(indptr: Array, indices: Array, starts: Array, stops: Array) -> tuple[Array, ...]:
    """Join the subgraphs on some ranges of nodes, which no arc leaves.

    Gives the ranges' new offsets, their old nodes and arcs, and the new CSR arrays.
    """
    offsets = np.zeros(len(starts) + 1, np.int64)
    (stops - starts).cumsum(out=offsets[1:])
    nodes, arcs = offsets[-1], (indptr[stops] - indptr[starts]).sum()
    outs = np.empty(nodes, np.int64), np.empty(arcs, np.int64), np.empty(nodes + 1, np.int64)
    new_indices = np.empty(arcs, np.int32)
    _CUT(0, starts, indptr, indices, offsets, *outs, new_indices)
    return offsets, *outs, new_indices
