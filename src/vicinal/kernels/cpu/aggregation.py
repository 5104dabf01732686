"""Gather rows along CSR arcs: weighted sums, extremes, and a dot product for each arc.

One thread owns each output row and adds its terms in CSR order, so results do not depend on the
number of threads. `weight` has one row for each arc and one column for each head; a head is an
equal share of the feature columns.
"""

from typing import Any

import numpy as np

from vicinal.kernels.cpu import masks, simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import ABSENT, Array, Kernel, compiled, inlined, row_share
from vicinal.kernels.cpu.simd import Panel, at, clear, load, prefetch, splat, store

# A tile's indices and weights stay in the nearest cache while its panels are worked through.
_TILE_ROWS = 64
# Arcs between a prefetch and its use: enough to cover the latency of main memory.
_AHEAD = 8
_CACHED_FLOATS = 1 << 17


@inlined
def _weight_of(weight: Array, arc: int, head: int) -> Any:
    return at(weight, arc * weight.shape[1] + head) if len(weight) else np.float32(1)


@inlined
def _fetch_ahead(panel: Panel, x: Array, indices: Array, arc: int) -> None:
    if x.size > _CACHED_FLOATS:
        prefetch(panel, x, at(indices, min(arc + _AHEAD, len(indices) - 1)))


@compiled
def sum_panel(
    panel: Panel, rows: tuple[int, int], head: int,
    indptr: Array, indices: Array, weight: Array, x: Array, add: Array, out: Array,
) -> None:  # fmt: skip
    for row in range(rows[0], rows[1]):
        total = simd.start(panel, add, row)
        prefetch(panel, out, row + 2)
        for arc in range(at(indptr, row), at(indptr, row + 1)):
            _fetch_ahead(panel, x, indices, arc)
            total += load(panel, x, at(indices, arc)) * _weight_of(weight, arc, head)
        store(panel, out, row, total)


@compiled
def _weighted_sum(
    part: int, parts: int,
    indptr: Array, indices: Array, weight: Array, x: Array, add: Array, out: Array,
) -> None:  # fmt: skip
    heads = max(1, weight.shape[1])
    width = out.shape[1] // heads
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        for head in range(heads):
            args = (tile, min(tile + _TILE_ROWS, last)), head, indptr, indices, weight, x, add, out
            simd.panels(sum_panel, head * width, (head + 1) * width, args)


@compiled
def dot_panel(
    panel: Panel, rows: tuple[int, int], head: int,
    indptr: Array, indices: Array, x: Array, anchor: Array, out: Array,
) -> None:  # fmt: skip
    for row in range(rows[0], rows[1]):
        own = load(panel, anchor, row)
        for arc in range(at(indptr, row), at(indptr, row + 1)):
            _fetch_ahead(panel, x, indices, arc)
            share = simd.dot(load(panel, x, at(indices, arc)), own)
            simd.add_at(out, arc * out.shape[1] + head, share)


@compiled
def _edge_dots(
    part: int, parts: int, indptr: Array, indices: Array, x: Array, anchor: Array, out: Array
) -> None:
    heads = out.shape[1]
    width = anchor.shape[1] // heads
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        for head in range(heads):
            args = (tile, min(tile + _TILE_ROWS, last)), head, indptr, indices, x, anchor, out
            simd.panels(dot_panel, head * width, (head + 1) * width, args)


@compiled
def _sum_and_dot_panel(
    panel: Panel, rows: tuple[int, int], head: int, indptr: Array, indices: Array,
    weight: Array, x: Array, anchor: Array, out: Array, dots: Array,
) -> None:  # fmt: skip
    """Both gradients of a weighted sum in one gather."""
    for row in range(rows[0], rows[1]):
        total, own = splat(panel, 0), load(panel, anchor, row)
        prefetch(panel, anchor, row + 2)
        prefetch(panel, out, row + 2)
        for arc in range(at(indptr, row), at(indptr, row + 1)):
            _fetch_ahead(panel, x, indices, arc)
            message, place = load(panel, x, at(indices, arc)), arc * weight.shape[1] + head
            total += message * at(weight, place)
            simd.add_at(dots, place, simd.dot(message, own))
        store(panel, out, row, total)


@compiled
def _sum_and_dots(
    part: int, parts: int, indptr: Array, indices: Array,
    weight: Array, x: Array, anchor: Array, out: Array, dots: Array,
) -> None:  # fmt: skip
    heads = weight.shape[1]
    width = out.shape[1] // heads
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        rows = tile, min(tile + _TILE_ROWS, last)
        clear(dots[indptr[rows[0]] : indptr[rows[1]]])
        for head in range(heads):
            args = rows, head, indptr, indices, weight, x, anchor, out, dots
            simd.panels(_sum_and_dot_panel, head * width, (head + 1) * width, args)


@compiled
def _extreme_panel(
    panel: Panel, rows: tuple[int, int], sign: float, floor: float,
    indptr: Array, indices: Array, weight: Array, x: Array, out: Array, won: Array,
) -> None:  # fmt: skip
    for row in range(rows[0], rows[1]):
        start, stop = at(indptr, row), at(indptr, row + 1)
        best = splat(panel, floor if start < stop else 0)
        for arc in range(start, stop):
            _fetch_ahead(panel, x, indices, arc)
            message = load(panel, x, at(indices, arc)) * (sign * _weight_of(weight, arc, 0))
            best, took = masks.improve(best, message)
            if len(won):
                masks.store_bits(panel, won, arc, -1 if arc == start and floor < 0 else took)
        store(panel, out, row, best * sign)
        if len(won):
            # The last arc to improve a column is the one that holds it.
            held = 0
            for arc in range(stop - 1, start - 1, -1):
                took = masks.load_bits(panel, won, arc)
                masks.store_bits(panel, won, arc, took & ~held)
                held |= took


@compiled
def _extreme(
    part: int, parts: int, sign: float, floor: float,
    indptr: Array, indices: Array, weight: Array, x: Array, out: Array, won: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        rows = tile, min(tile + _TILE_ROWS, last)
        args = rows, np.float32(sign), np.float32(floor), indptr, indices, weight, x, out, won
        simd.panels(_extreme_panel, 0, out.shape[1], args)


@compiled
def _extreme_gradient_panel(
    panel: Panel, rows: tuple[int, int],
    indptr: Array, indices: Array, order: Array, weight: Array, won: Array, grad: Array, out: Array,
) -> None:  # fmt: skip
    for row in range(rows[0], rows[1]):
        total = splat(panel, 0)
        for arc in range(at(indptr, row), at(indptr, row + 1)):
            _fetch_ahead(panel, grad, indices, arc)
            _fetch_ahead(panel, won, order, arc)
            bits = masks.load_bits(panel, won, at(order, arc))
            passed = masks.where_bits(bits, load(panel, grad, at(indices, arc)))
            total += passed * _weight_of(weight, arc, 0)
        store(panel, out, row, total)


@compiled
def _extreme_gradient(
    part: int, parts: int,
    indptr: Array, indices: Array, order: Array, weight: Array, won: Array, grad: Array, out: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for tile in range(first, last, _TILE_ROWS):
        args = (tile, min(tile + _TILE_ROWS, last)), indptr, indices, order, weight, won, grad, out
        simd.panels(_extreme_gradient_panel, 0, out.shape[1], args)


_WEIGHTED_SUM, _EDGE_DOTS = Kernel(_weighted_sum), Kernel(_edge_dots)
_SUM_AND_DOTS = Kernel(_sum_and_dots)
_EXTREME, _EXTREME_GRADIENT = Kernel(_extreme), Kernel(_extreme_gradient)


def weighted_sum(
    indptr: Array, indices: Array, weight: Array, x: Array, add: Array = ABSENT, width: int = 0
) -> Array:
    """`add + A @ x[:, :width]`, where `add` is absent, one row, or a row for each output row."""
    out = empty(len(indptr) - 1, width or x.shape[1])
    _WEIGHTED_SUM(out.size + len(indices) * out.shape[1], indptr, indices, weight, x, add, out)
    return out


def edge_dots(indptr: Array, indices: Array, x: Array, anchor: Array, heads: int) -> Array:
    """For each arc and head, the source's row of `x` dotted with the target's row of `anchor`."""
    out = np.zeros((len(indices), heads), np.float32)
    _EDGE_DOTS(len(indices) * anchor.shape[1], indptr, indices, x, anchor, out)
    return out


def sum_and_dots(
    indptr: Array, indices: Array, weight: Array, x: Array, anchor: Array
) -> tuple[Array, Array]:
    """`weighted_sum` and `edge_dots` together."""
    out, dots = empty(len(indptr) - 1, x.shape[1]), empty(*weight.shape)
    work = out.size + len(indices) * x.shape[1]
    _SUM_AND_DOTS(work, indptr, indices, weight, x, anchor, out, dots)
    return out, dots


def extreme(
    indptr: Array, indices: Array, weight: Array, x: Array, reduce: str, record: bool
) -> tuple[Array, Array]:
    """Each row's "max", "min" or "relu-max" and, if `record`, a bit where an arc supplied it."""
    out = empty(len(indptr) - 1, x.shape[1])
    won = empty(len(indices) if record else 0, -(-x.shape[1] // 8), dtype=np.uint8)
    work = out.size + len(indices) * x.shape[1]
    sign, floor = -1.0 if reduce == "min" else 1.0, 0.0 if reduce == "relu-max" else -np.inf
    _EXTREME(work, sign, floor, indptr, indices, weight, x, out, won)
    return out, won


def extreme_gradient(
    indptr: Array, indices: Array, order: Array, weight: Array, won: Array, grad: Array
) -> Array:
    """Send `grad` back along the transposed arcs that won; `order` finds their rows of `won`."""
    out = empty(len(indptr) - 1, grad.shape[1])
    work = out.size + len(indices) * grad.shape[1]
    _EXTREME_GRADIENT(work, indptr, indices, order, weight, won, grad, out)
    return out
