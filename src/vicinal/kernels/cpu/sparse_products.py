"""The backward pass of a sparse matrix times a dense one. The forward pass is `weighted_sum`.

A tile of rows is regrouped by column. Both gradients are then gathers from the tile's rows of the
incoming gradient, which stay in the nearest cache.
"""

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.aggregation import dot_panel, sum_panel
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import ABSENT, Array, Kernel, compiled, even_share, summing_parts
from vicinal.kernels.cpu.products import copy_rows, padded_width
from vicinal.kernels.cpu.simd import at, clear

# Enough entries in a tile's column to repay loading and storing that column's sum.
_ENTRIES_PER_COLUMN = 24


@compiled
def _regroup(
    indptr: Array, indices: Array, values: Array, rows: tuple[int, int],
    starts: Array, senders: Array, factors: Array, places: Array,
) -> None:  # fmt: skip
    """Counting-sort these rows' entries by column; `places` says where each entry went."""
    unsigned, base = np.uint64, indptr[rows[0]]
    columns, values, counts = indices[base : indptr[rows[1]]], values[base:], starts[1:]
    # An entry's rank within its column, plus the column's start, is its place.
    clear(starts)
    for entry in range(len(columns)):
        places[entry] = at(counts, columns[entry])
        counts[unsigned(columns[entry])] += 1
    for column in range(1, len(starts)):
        starts[column] += starts[column - 1]
    for entry in range(len(columns)):
        places[entry] += at(starts, columns[entry])
    for row in range(rows[0], rows[1]):
        for entry in range(indptr[row] - base, indptr[row + 1] - base):
            place = unsigned(at(places, entry))
            senders[place], factors[place, 0] = row - rows[0], at(values, entry)


@compiled
def _gradients(
    part: int, parts: int, tile_rows: int,
    indptr: Array, indices: Array, values: Array, grad: Array, table: Array,
    starts: Array, senders: Array, factors: Array, places: Array, tiles: Array, dots: Array,
    sums: Array, by_values: Array,
) -> None:  # fmt: skip
    starts, senders, factors, places = starts[part], senders[part], factors[part], places[part]
    tile, dots, sums = tiles[part], dots[part], sums[part]
    columns, head = (0, len(sums)), np.int64(0)
    clear(sums)
    first, last = even_share(part, parts, -(-len(grad) // tile_rows))
    for start in range(first * tile_rows, last * tile_rows, tile_rows):
        stop = min(start + tile_rows, len(grad))
        _regroup(indptr, indices, values, (start, stop), starts, senders, factors, places)
        copy_rows(grad, start, stop - start, tile)
        args = columns, head, starts, senders, factors, tile, sums, sums
        simd.panels(sum_panel, 0, grad.shape[1], args)
        if len(table):
            clear(dots)
            pairs = columns, head, starts, senders, tile, table, dots
            simd.panels(dot_panel, 0, grad.shape[1], pairs)
            target = by_values[indptr[start] : indptr[stop]]
            for entry in range(len(target)):
                target[entry] = at(dots, at(places, entry))


@compiled
def _column_sums(part: int, parts: int, indices: Array, values: Array, sums: Array) -> None:
    first, last = even_share(part, parts, len(indices))
    totals = sums[part]
    for entry in range(first, last):
        totals[np.uint32(at(indices, entry))] += at(values, entry)


_GRADIENTS, _COLUMN_SUMS = Kernel(_gradients), Kernel(_column_sums)


def sparse_gradients(
    indptr: Array, indices: Array, values: Array, height: int, grad: Array, table: Array = ABSENT
) -> tuple[Array, Array]:
    """For `S @ table`, where the CSR matrix `S` has `height` columns: `S.T @ grad`, and the
    gradient of the stored values, which is left out if `table` is absent."""
    count, width = grad.shape
    parts = summing_parts(len(indices), max(_ENTRIES_PER_COLUMN * height // 2, 4096))
    wanted = _ENTRIES_PER_COLUMN * height * count // max(len(indices), 1)
    tile_rows = max(1, -(-count // (parts * max(1, count // (parts * max(wanted, 1))))))
    most = int(np.diff(indptr[::tile_rows], append=indptr[-1]).max())
    scratch = (
        np.empty((parts, height + 1), np.int64),
        np.zeros((parts, most), np.int32),
        empty(parts, most, 1),
        np.empty((parts, most), np.int32),
        empty(parts, tile_rows, padded_width(width)),
        empty(parts, most, 1),
    )
    outs = empty(parts, height, padded_width(width)), empty(len(indices) if len(table) else 0)
    args = tile_rows, indptr, indices, values, grad, table, *scratch, *outs
    _GRADIENTS(len(indices) * width, *args, parts=parts)
    return outs[0][:, :, :width].sum(axis=0), outs[1]


def sparse_column_sums(indices: Array, values: Array, width: int) -> Array:
    parts = summing_parts(len(indices), 1 << 16)
    sums = np.zeros((parts, width))
    _COLUMN_SUMS(len(indices), indices, values, sums, parts=parts)
    return sums.sum(axis=0).astype(np.float32)
