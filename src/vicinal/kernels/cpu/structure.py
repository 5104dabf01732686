"""Sorting and reordering arcs."""

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share


@compiled
def _place(part: int, parts: int, keys: Array, cursor: Array, order: Array) -> None:
    for item in range(len(keys)):
        order[cursor[keys[item]]] = item
        cursor[keys[item]] += 1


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


_PLACE, _PERMUTE = Kernel(_place), Kernel(_permute)


def permute(rows: Array, order: Array, inverse: bool = False) -> Array:
    """`rows[order]` for a permutation `order` or, with `inverse`, the step that undoes it."""
    out = empty(*rows.shape)
    _PERMUTE(4 * rows.size, order, inverse, rows, out)
    return out


def group_by_key(keys: Array, groups: int) -> tuple[Array, Array]:
    """A stable counting sort of int32 keys: where each group starts, and the items in order."""
    indptr = np.zeros(groups + 1, np.int64)
    np.cumsum(np.bincount(keys, minlength=groups), out=indptr[1:])
    order = np.empty(len(keys), np.int32)
    _PLACE(0, keys, indptr.copy(), order)
    return indptr, order
