"""Matrix products for tall matrices and small weights.

They share the other kernels' threads, which a BLAS library's own pool would fight with, they add
the bias in the same pass, and their rounding does not depend on the number of threads.
"""

from typing import Any

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import (
    ABSENT,
    Array,
    Kernel,
    compiled,
    even_share,
    summing_parts,
)
from vicinal.kernels.cpu.simd import Panel, at, clear, load, start, store

# Six rows of a panel fill the vector registers: 12 of 16 with AVX2, 24 of 32 with AVX-512 or NEON.
register_panels = simd.panels if simd.HAS_AVX512 else simd.narrow_panels
_TILE_ROWS = 48
_TILE_DEPTH = 256
_TRANSPOSED_DEPTH = 96
_FITS_ANYWAY = 4096


def padded_width(width: int) -> int:
    """An odd number of cache lines, so that a column of rows spreads over every cache set."""
    return (-(-width // 16) | 1) * 16


def padded(matrix: Array) -> Array:
    """The matrix with its rows spaced to stay in cache; any added columns are never read."""
    if matrix.size <= _FITS_ANYWAY and not matrix.shape[1] % 16:
        return np.ascontiguousarray(matrix)
    out = empty(len(matrix), padded_width(matrix.shape[1]))
    out[:, : matrix.shape[1]] = matrix
    return out


@compiled
def product_panel(
    panel: Panel, rows: tuple[int, int], depth: tuple[int, int], steps: tuple[int, int],
    left: Array, right: Array, add: Array, out: Array,
) -> None:  # fmt: skip
    """`out = add + left @ right` on these rows and terms; `steps` are the strides of `left`."""
    last = rows[1] - 1
    down, across = steps
    # A narrow product waits on memory, and six interleaved rows hide their order from the processor.
    ahead = across == 1 and out.shape[1] <= 64 and depth[0] == 0
    for r0 in range(rows[0], rows[1], 6):
        # A short group repeats its last row.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        if ahead:
            for cell in range((r0 + 12) * down, (r0 + 18) * down, 16):
                simd.fetch(left, cell)
        t0, t1, t2 = start(panel, add, r0), start(panel, add, r1), start(panel, add, r2)
        t3, t4, t5 = start(panel, add, r3), start(panel, add, r4), start(panel, add, r5)
        for term in range(depth[0], depth[1]):
            factor, column = load(panel, right, term), term * across
            t0 += factor * at(left, r0 * down + column)
            t1 += factor * at(left, r1 * down + column)
            t2 += factor * at(left, r2 * down + column)
            t3 += factor * at(left, r3 * down + column)
            t4 += factor * at(left, r4 * down + column)
            t5 += factor * at(left, r5 * down + column)
        store(panel, out, r0, t0)
        store(panel, out, r1, t1)
        store(panel, out, r2, t2)
        store(panel, out, r3, t3)
        store(panel, out, r4, t4)
        store(panel, out, r5, t5)


@compiled
def product_rows(rows: tuple[int, int], left: Array, right: Array, add: Array, out: Array) -> None:
    terms = left.shape[1]
    for tile in range(rows[0], rows[1], _TILE_ROWS):
        own = tile, min(tile + _TILE_ROWS, rows[1])
        for term in range(0, max(terms, 1), _TILE_DEPTH):
            depth, steps = (term, min(term + _TILE_DEPTH, terms)), (terms, np.int64(1))
            args = own, depth, steps, left, right, out if term else add, out
            register_panels(product_panel, 0, out.shape[1], args)


@compiled
def _product(part: int, parts: int, left: Array, right: Array, add: Array, out: Array) -> None:
    product_rows(even_share(part, parts, len(out)), left, right, add, out)


@compiled
def copy_rows(source: Array, first: int, count: int, target: Array) -> None:
    for row in range(count):
        original, copy = source[first + row], target[row]
        for column in range(len(original)):
            copy[column] = original[column]


@compiled
def partial_gradients(
    part: int, parts: int, grad: Array, x: Array, weight: Array, by_x: Array,
    scratch: Array, sums: Array, by_weight: Array, by_bias: Array,
) -> None:  # fmt: skip
    """A part's `sums` are its share of `grad.T @ x`; `scratch` ends in its share of the bias's."""
    first, last = even_share(part, parts, len(grad))
    out, bias = sums[part], scratch[part, 0, -1]
    clear(out)
    clear(bias)
    for tile in range(first, last, _TRANSPOSED_DEPTH):
        count = min(_TRANSPOSED_DEPTH, last - tile)
        if len(by_x):
            product_rows((tile, tile + count), grad, weight, by_x[:0], by_x)
        grads, xs = grad[tile:], x[tile:]
        if grad.shape[1] % 128 == 0 or (x.shape[1] % 128 == 0 and grad.shape[1] > 64):
            # Rows this far apart would crowd into a few cache sets.
            grads, xs = scratch[part, 0], scratch[part, 1]
            copy_rows(grad, tile, count, grads)
            copy_rows(x, tile, count, xs)
        rows, depth, steps = (0, len(out)), (0, count), (np.int64(1), grads.shape[1])
        register_panels(product_panel, 0, x.shape[1], (rows, depth, steps, grads, xs, out, out))
        for row in range(count):
            own = grads[row]
            for column in range(len(by_bias)):
                bias[column] += own[column]


@compiled
def add_partial_gradients(
    part: int, parts: int, grad: Array, x: Array, weight: Array, by_x: Array,
    scratch: Array, sums: Array, by_weight: Array, by_bias: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(by_weight) + 1)
    for row in range(first, last):
        total = by_weight[row] if row < len(by_weight) else by_bias
        clear(total)
        for other in range(parts):
            share = sums[other, row] if row < len(by_weight) else scratch[other, 0, -1]
            for column in range(len(total)):
                total[column] += share[column]


@compiled
def _gradients(turn: int, parts: int, args: tuple[Any, ...]) -> None:
    if turn < parts:
        partial_gradients(turn, parts, *args)
    else:
        add_partial_gradients(turn - parts, parts, *args)


_PRODUCT, _GRADIENTS = Kernel(_product), Kernel(_gradients, stages=2)


def gradient_parts(rows: int, height: int) -> int:
    """Enough rows in each part that the partial sums and scratch stay smaller than the inputs."""
    return summing_parts(rows, max(2 * _TRANSPOSED_DEPTH, 4 * height))


def gradient_scratch(parts: int, height: int, width: int) -> tuple[Array, Array]:
    tiles = empty(parts, 2, _TRANSPOSED_DEPTH + 1, padded_width(max(height, width)))
    return tiles, empty(parts, height, padded_width(width))


def product(left: Array, right: Array, add: Array = ABSENT) -> Array:
    """`add + left @ right`, where `add` is absent, one row, or a row for each output row."""
    out = empty(len(left), right.shape[1])
    _PRODUCT(out.size * left.shape[1] // 8, left, padded(right), add, out)
    return out


def linear_gradients(
    grad: Array, x: Array, weight: Array, wants_x: bool
) -> tuple[Array, Array, Array]:
    """For `x @ weight.T + bias`: the gradients of `x` (if wanted), `weight` and `bias`."""
    height, width = weight.shape
    parts = gradient_parts(len(grad), height)
    by_x, table = (empty(*x.shape), padded(weight)) if wants_x else (ABSENT, ABSENT)
    outs = np.empty((height, width), np.float32), np.empty(height, np.float32)
    args = grad, x, table, by_x, *gradient_scratch(parts, height, width), *outs
    _GRADIENTS(grad.size * width // 8, args, parts=parts)
    return by_x, *outs
