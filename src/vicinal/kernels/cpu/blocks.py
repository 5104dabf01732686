"""Cut blocks out of a graph, and gather the rows that they need."""

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, row_share
from vicinal.kernels.cpu.simd import Panel, at


@compiled
def _sources(part: int, parts: int, indices: Array, arcs: Array, out: Array) -> None:
    first, last = even_share(part, parts, len(arcs))
    for place in range(first, last):
        simd.fetch(indices, at(arcs, min(place + 64, last - 1)))
        out[np.uint64(place)] = at(indices, at(arcs, place))


@compiled
def _renumber(
    part: int, parts: int, targets: Array, rows: Array, sources: Array, table: Array, nodes: Array
) -> None:
    """`table` holds each node's new number plus one, and is all zeros before and after."""
    count, u = len(targets), np.uint64
    for row in range(count - 1, -1, -1):
        nodes[row], table[targets[row]] = targets[row], row + 1
    for row in range(len(targets)):
        for place in range(at(rows, row), at(rows, row + 1)):
            simd.fetch(table, at(sources, min(place + 32, len(sources) - 1)))
            source = at(sources, place)
            known = at(table, source)
            # No branch here: whether a node is new cannot be predicted.
            nodes[u(count)] = source
            count += known == 0
            known += count * (known == 0)
            table[u(source)] = known
            # A node that is listed twice has two rows, and each must see a self loop as its own.
            sources[u(place)] = row if source == at(targets, row) else known - 1
    for place in range(count):
        table[u(at(nodes, place))] = 0
    nodes[-1] = count


@compiled
def _gather_panel(panel: Panel, first: int, last: int, x: Array, rows: Array, out: Array) -> None:
    for row in range(first, last):
        simd.prefetch(panel, x, at(rows, min(row + 16, len(rows) - 1)))
        simd.store(panel, out, row, simd.load(panel, x, at(rows, row)))


@compiled
def _gather(part: int, parts: int, x: Array, rows: Array, out: Array) -> None:
    first, last = even_share(part, parts, len(rows))
    for tile in range(first, last, 32):
        simd.panels(_gather_panel, 0, x.shape[1], (tile, min(tile + 32, last), x, rows, out))


@compiled
def _loops(
    part: int, parts: int, indptr: Array, indices: Array, weight: Array,
    degree: Array, loop_weight: Array, loops: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for row in range(first, last):
        others, own, count = 0.0, 0.0, 0
        for arc in range(indptr[row], indptr[row + 1]):
            value = at(weight, arc) if len(weight) else 1.0
            if at(indices, arc) == row:
                own, count = own + value, count + 1
            else:
                others += value
        loop_weight[row] = own / count if count else 1.0
        degree[row], loops[row] = others + loop_weight[row], count


_SOURCES, _RENUMBER = Kernel(_sources), Kernel(_renumber)
_GATHER, _LOOPS = Kernel(_gather), Kernel(_loops)


def renumber(
    indices: Array, targets: Array, rows: Array, arcs: Array, table: Array
) -> tuple[Array, Array]:
    """The targets followed by the arcs' other sources, and each arc's source among those."""
    sources = empty(len(arcs), dtype=np.int32)
    nodes = empty(len(targets) + min(len(arcs), len(table)) + 2, dtype=np.int64)
    _SOURCES(4 * len(arcs), indices, arcs, sources)
    _RENUMBER(0, targets, rows, sources, table, nodes)
    return nodes[: nodes[-1]], sources


def gather_rows(x: Array, rows: Array) -> Array:
    out = empty(len(rows), x.shape[1])
    _GATHER(out.size, x, rows, out)
    return out


def find_loops(indptr: Array, indices: Array, weight: Array) -> tuple[Array, Array, Array]:
    """For each row: its total weight once it has one loop, that loop's weight, and its own loops."""
    count = len(indptr) - 1
    outs = np.empty(count), np.empty(count), np.empty(count, np.int32)
    _LOOPS(len(indices), indptr, indices, weight, *outs)
    return outs
