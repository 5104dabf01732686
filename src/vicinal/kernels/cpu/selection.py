"""Each node's k largest messages in every column, by insertion into k sorted rows.

A chosen value carries a tag: its arc's place among the node's arcs, as a float so that it moves
through the same vectors. Arrays have a row for each (target, slot).
"""

import numpy as np

from vicinal.kernels.cpu import masks, simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, row_share
from vicinal.kernels.cpu.simd import Panel, at, load, splat, store

_TILE_ROWS, _AHEAD = 16, 4


@compiled
def _select_panel(
    panel: Panel, rows: tuple[int, int], k: int,
    indptr: Array, indices: Array, weight: Array, x: Array, out: Array, tags: Array,
) -> None:  # fmt: skip
    for row in range(rows[0], rows[1]):
        start, degree = at(indptr, row), at(indptr, row + 1) - at(indptr, row)
        for seen in range(max(degree, k)):
            value, tag = splat(panel, 0), splat(panel, seen)
            if seen < degree:
                simd.prefetch(panel, x, at(indices, min(start + seen + _AHEAD, len(indices) - 1)))
                factor = at(weight, start + seen) if len(weight) else np.float32(1)
                value = load(panel, x, at(indices, start + seen)) * factor
            for slot in range(row * k, row * k + min(seen, k)):
                held = load(panel, out, slot), load(panel, tags, slot)
                best, best_tag, value, tag = masks.rank_pair(held[0], held[1], value, tag)
                store(panel, out, slot, best)
                store(panel, tags, slot, best_tag)
            if seen < k:
                store(panel, out, row * k + seen, value)
                store(panel, tags, row * k + seen, tag)


@compiled
def _top_k(
    part: int, parts: int, k: int,
    indptr: Array, indices: Array, weight: Array, x: Array, out: Array, tags: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        args = (tile, min(tile + _TILE_ROWS, last)), k, indptr, indices, weight, x, out, tags
        simd.narrow_panels(_select_panel, 0, x.shape[1], args)


@compiled
def _return_panel(
    panel: Panel, k: int, indptr: Array, indices: Array, weight: Array,
    tags: Array, grad: Array, out: Array,
) -> None:  # fmt: skip
    for row in range(len(indptr) - 1):
        start, degree = at(indptr, row), at(indptr, row + 1) - at(indptr, row)
        for arc in range(start, start + degree):
            simd.prefetch(panel, out, at(indices, min(arc + _AHEAD, len(indices) - 1)))
            total, own = splat(panel, 0), splat(panel, arc - start)
            for slot in range(row * k, row * k + k):
                total += masks.where_equal(load(panel, tags, slot), own, load(panel, grad, slot))
            source, factor = at(indices, arc), at(weight, arc) if len(weight) else np.float32(1)
            store(panel, out, source, load(panel, out, source) + total * factor)


@compiled
def _top_k_gradient(
    part: int, parts: int, k: int, indptr: Array, indices: Array, weight: Array,
    tags: Array, grad: Array, out: Array,
) -> None:  # fmt: skip
    """Each part scatters its own cache line of columns, so no two write to the same place."""
    args = k, indptr, indices, weight, tags, grad, out
    simd.narrow_panels(_return_panel, 16 * part, min(16 * part + 16, out.shape[1]), args)


_TOP_K, _TOP_K_GRADIENT = Kernel(_top_k), Kernel(_top_k_gradient)


def top_k(indptr: Array, indices: Array, weight: Array, x: Array, k: int) -> tuple[Array, Array]:
    """The values, of shape (targets, k, columns), and their tags. Degrees must be below 2^24."""
    count, width = len(indptr) - 1, x.shape[1]
    out, tags = empty(count * k, width), empty(count * k, width)
    _TOP_K((len(indices) + count) * k * width, k, indptr, indices, weight, x, out, tags)
    return out.reshape(count, k, width), tags


def top_k_gradient(
    indptr: Array, indices: Array, weight: Array, tags: Array, grad: Array, sources: int
) -> Array:
    _, k, width = grad.shape
    out = empty(sources, width)
    out.fill(0)
    args = k, indptr, indices, weight, tags, grad.reshape(tags.shape), out
    _TOP_K_GRADIENT(len(indices) * k * width, *args, parts=-(-width // 16))
    return out
