"""Matrix products for tall matrices and small weights.

They share the other kernels' threads, which a BLAS library's own pool would fight with, they add
the bias in the same pass, and their rounding does not depend on the number of threads.
"""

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
_register_panels = simd.panels if simd.HAS_AVX512 else simd.narrow_panels
_TILE_ROWS = 48
_TILE_DEPTH = 256
_TRANSPOSED_DEPTH = 96


def padded_width(width: int) -> int:
    """An odd number of cache lines, so that a column of rows spreads over every cache set."""
    return (-(-width // 16) | 1) * 16


def padded(matrix: Array) -> Array:
    """A copy whose rows are spaced to stay in cache; the added columns are never read."""
    out = empty(len(matrix), padded_width(matrix.shape[1]))
    out[:, : matrix.shape[1]] = matrix
    return out


@compiled
def _product_panel(
    panel: Panel, rows: tuple[int, int], depth: tuple[int, int], steps: tuple[int, int],
    left: Array, right: Array, add: Array, out: Array,
) -> None:  # fmt: skip
    """`out = add + left @ right` on these rows and terms; `steps` are the strides of `left`."""
    last = rows[1] - 1
    down, across = steps
    for r0 in range(rows[0], rows[1], 6):
        # A short group repeats its last row.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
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
def _product(part: int, parts: int, left: Array, right: Array, add: Array, out: Array) -> None:
    first, last = even_share(part, parts, len(out))
    terms = left.shape[1]
    for tile in range(first, last, _TILE_ROWS):
        rows = tile, min(tile + _TILE_ROWS, last)
        for term in range(0, max(terms, 1), _TILE_DEPTH):
            depth = term, min(term + _TILE_DEPTH, terms)
            steps = terms, np.int64(1)
            args = rows, depth, steps, left, right, out if term else add, out
            _register_panels(_product_panel, 0, out.shape[1], args)


@compiled
def copy_rows(source: Array, first: int, count: int, target: Array) -> None:
    for row in range(count):
        original, copy = source[first + row], target[row]
        for column in range(len(original)):
            copy[column] = original[column]


@compiled
def _transposed_product(
    part: int, parts: int, left: Array, right: Array, lefts: Array, rights: Array, sums: Array
) -> None:
    first, last = even_share(part, parts, len(left))
    out = sums[part]
    clear(out)
    for tile in range(first, last, _TRANSPOSED_DEPTH):
        count = min(_TRANSPOSED_DEPTH, last - tile)
        copy_rows(left, tile, count, lefts[part])
        copy_rows(right, tile, count, rights[part])
        rows, depth, steps = (0, len(out)), (0, count), (np.int64(1), lefts.shape[2])
        args = rows, depth, steps, lefts[part], rights[part], out, out
        _register_panels(_product_panel, 0, right.shape[1], args)


_PRODUCT, _TRANSPOSED_PRODUCT = Kernel(_product), Kernel(_transposed_product)


def product(left: Array, right: Array, add: Array = ABSENT) -> Array:
    """`add + left @ right`, where `add` is absent, one row, or a row for each output row."""
    out = empty(len(left), right.shape[1])
    _PRODUCT(out.size * left.shape[1] // 8, left, padded(right), add, out)
    return out


def transposed_product(left: Array, right: Array) -> Array:
    """`left.T @ right`."""
    height, width = left.shape[1], right.shape[1]
    # Enough rows in each part that the partial sums and scratch stay smaller than the inputs.
    parts = summing_parts(len(left), max(4 * _TRANSPOSED_DEPTH, 4 * min(height, width)))
    scratch = [empty(parts, _TRANSPOSED_DEPTH, padded_width(size)) for size in (height, width)]
    sums = empty(parts, height, padded_width(width))
    _TRANSPOSED_PRODUCT(left.size * width // 8, left, right, *scratch, sums, parts=parts)
    return sums[:, :, :width].sum(axis=0)
