"""From rows of edges to a graph."""

import logging
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vicinal import scratch
from vicinal.data import cells
from vicinal.data.table import Column
from vicinal.errors import InputError
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array

log = logging.getLogger(__name__)

_ARC_BYTES = 64


class Linked(NamedTuple):
    """A graph and, if they were asked for, the input row that stands for each of its arcs."""

    graph: Graph
    rows: Array


def link(
    src: Array,
    dst: Array,
    num_nodes: int,
    *,
    directed: bool,
    weight: Array | None = None,
    kind: Array | None = None,
    offsets: Array | None = None,
    with_rows: bool = False,
    file: str | None = None,
) -> Linked:
    """Merge repeated rows, taking the mean of their weights. A merge in `file` is reported.

    Arcs come out sorted, so the graph does not depend on the order of the rows. They are dealt
    into buckets by target, and only one bucket at a time is in memory.
    """
    if len(src) * (1 if directed else 2) > 2 * arrays.MOST_ITEMS:
        raise InputError(f"A graph holds at most {arrays.MOST_ITEMS:,} arcs.")
    traced = with_rows or weight is not None or kind is not None
    loops = 0

    def merged(nodes: range, keys: Array, rows: Array) -> tuple[Array, ...]:
        nonlocal loops
        if traced:
            order = np.lexsort([keys] if kind is None else [kind[rows], keys])
            keys, rows = keys[order], rows[order]
        else:
            keys = np.sort(keys)
        first = np.ones(len(keys), bool)
        first[1:] = keys[1:] != keys[:-1]
        if kind is not None:
            first[1:] |= np.diff(kind[rows]) != 0
        means = np.empty(0)
        if weight is not None:
            arc = first.cumsum() - 1
            means = np.bincount(arc, weight[rows]) / np.bincount(arc)
        keys = keys[first]
        sources = keys.astype(np.int32)
        loops += int(np.count_nonzero(sources == keys >> 32))
        starts = np.searchsorted(keys, np.arange(nodes.start, nodes.stop + 1) << 32)
        return starts, sources, means, rows[first] if with_rows else np.arange(0)

    buckets = _buckets(src, dst, num_nodes, directed, traced)
    indptr, indices, means, rows = scratch.joined_csr(merged(*bucket) for bucket in buckets)
    edges = len(indices) if directed else (len(indices) + loops) // 2
    if file and edges < len(src):
        either = "" if directed else " (in either direction; --directed keeps directions apart)"
        mean = "" if weight is None else ", with the mean of their weights"
        log.warning(
            f"{file}: {len(src) - edges:,} rows repeat an edge{either}. They are merged "
            f"into {edges:,} edges{mean}."
        )
    indices.flags.writeable = means.flags.writeable = False
    graph = Graph(indptr, indices, num_nodes, None if weight is None else means, None, offsets)
    return Linked(graph, rows)


def _buckets(
    src: Array, dst: Array, num_nodes: int, directed: bool, traced: bool
) -> Iterator[tuple[range, Array, Array]]:
    """Runs of targets, their arcs as `target << 32 | source`, and the arcs' rows in rising order."""

    def arcs_of(run: slice) -> tuple[Array, Array]:
        a, b = src[run].astype(np.int64), dst[run].astype(np.int64)
        keys, rows = b << 32 | a, np.arange(run.start, run.stop if traced else run.start)
        if directed:
            return keys, rows
        # A loop is one arc. It is listed twice here, which changes neither its row nor its mean.
        return np.column_stack([keys, a << 32 | b]).ravel(), rows.repeat(2)

    runs = scratch.pieces(len(src), 2 * _ARC_BYTES, least=num_nodes // 4)
    if len(runs) == 1:
        yield range(num_nodes), *arcs_of(runs[0])
        return
    ends = [dst] if directed else [src, dst]
    counts = sum(np.bincount(end[run], minlength=num_nodes) for end in ends for run in runs)
    indptr = arrays.pointers(np.asarray(counts))
    most = max(scratch.rows_at_once(_ARC_BYTES), (int(indptr[-1]) + num_nodes) >> 15)
    ranges = arrays.row_ranges(indptr, most)
    # NumPy sorts 16-bit keys by radix.
    bucket_of = np.arange(len(ranges), dtype=np.uint16).repeat(list(map(len, ranges)))
    cursors = [indptr[nodes.start] for nodes in ranges]
    dealt = [scratch.zeros((indptr[-1] * used,), np.int64, 4) for used in (True, traced)]
    for run in runs:
        keys, rows = arcs_of(run)
        bucket = bucket_of[keys >> 32]
        order = np.argsort(bucket, kind="stable")
        for number, own in enumerate(np.split(order, np.bincount(bucket).cumsum()[:-1])):
            place = slice(cursors[number], cursors[number] + len(own))
            dealt[0][place], cursors[number] = keys[own], place.stop
            if traced:
                dealt[1][place] = rows[own]
    for nodes in ranges:
        place = slice(indptr[nodes.start], indptr[nodes.stop])
        yield nodes, dealt[0][place], dealt[1][place]


def weights_of(column: Column, src: Column, dst: Column) -> Array:
    values = cells.numbers(column).values
    if (bad := ~(values >= 0)).any():
        row = int(np.argmax(bad))
        raise InputError(
            f"{column.where(row)}: the edge {src.cell(row)} - {dst.cell(row)} has the weight "
            f"{column.cell(row)!r}, but a weight must be a finite number of 0 or more. Correct "
            f"it, or pass --ignore {column.name!r} to do without weights."
        )
    return values
