"""Random walks. Each steps to a uniformly drawn node that sends to it, or stays if none does."""

import numpy as np

from vicinal.kernels.cpu.draws import below, stream, uniform
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, inlined, threads_for

# Walks advance side by side, so that their cache misses overlap.
_ABREAST = 64


@inlined
def _step(indptr: Array, indices: Array, node: int, own: np.uint64, count: int) -> int:
    degree = indptr[node + 1] - indptr[node]
    return indices[indptr[node] + below(own, count, degree)] if degree else node


@compiled
def _walk(
    part: int, parts: int, indptr: Array, indices: Array, starts: Array, key: int, out: Array
) -> None:
    first, last = even_share(part, parts, len(starts))
    for tile in range(first, last, _ABREAST):
        for step in range(out.shape[1]):
            for row in range(tile, min(tile + _ABREAST, last)):
                here = out[row, step - 1] if step else starts[row]
                out[row, step] = _step(indptr, indices, here, stream(key, row), step)


@compiled
def _tally(node: int, slots: Array, found: int) -> int:
    """Count a visit. The rows of `slots` are a hash table's nodes and visits, and its used places."""
    mask = slots.shape[1] - 1
    place = (node * 0x9E3779B1 >> 12) & mask
    while slots[1, place] and slots[0, place] != node:
        place = (place + 1) & mask
    if not slots[1, place]:
        slots[0, place], slots[2, found] = node, place
        found += 1
    slots[1, place] += 1
    return found


@compiled
def _most_visited(
    part: int, parts: int, indptr: Array, indices: Array, starts: Array, length: int, hops: int,
    restart: float, key: int, walkers: Array, tables: Array, nodes: Array, visits: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(starts))
    here, slots, size = walkers[part], tables[part], nodes.shape[1]
    for row in range(first, last):
        start, own, found, draws = starts[row], stream(key, starts[row]), 0, 0
        for step in range(length):
            for walk in range(len(here)):
                if not step or uniform(own, draws) < restart:
                    here[walk] = start
                for hop in range(hops):
                    here[walk] = _step(indptr, indices, here[walk], own, draws + 1 + hop)
                draws += 1 + hops
            for node in here:
                if node != start:
                    found = _tally(node, slots, found)
        # An insertion sort into the row; among equals, the node that was reached first wins.
        for place in slots[2, :found]:
            count, rank = slots[1, place], size
            while rank and visits[row, rank - 1] < count:
                rank -= 1
                if rank + 1 < size:
                    nodes[row, rank + 1], visits[row, rank + 1] = (
                        nodes[row, rank],
                        visits[row, rank],
                    )
            if rank < size:
                nodes[row, rank], visits[row, rank] = slots[0, place], count
            slots[1, place] = 0


_WALK, _MOST_VISITED = Kernel(_walk), Kernel(_most_visited)


def walk(indptr: Array, indices: Array, starts: Array, length: int, key: int) -> Array:
    out = np.empty((len(starts), length), np.int64)
    _WALK(16 * out.size, indptr, indices, starts, key, out)
    return out


def most_visited(
    indptr: Array, indices: Array, starts: Array, size: int,
    walks: int, length: int, hops: int, restart: float, key: int,
) -> tuple[Array, Array]:  # fmt: skip
    """For each start, the `size` other nodes that its walks visit most, and their visits or 0."""
    work = 16 * len(starts) * walks * length
    parts = threads_for(work)
    walkers = np.zeros((parts, walks), np.int64)
    tables = np.zeros((parts, 3, 2 << (walks * length).bit_length()), np.int64)
    nodes, visits = np.zeros((2, len(starts), size), np.int32)
    scratch = walkers, tables, nodes, visits
    _MOST_VISITED(work, indptr, indices, starts, length, hops, restart, key, *scratch, parts=parts)
    return nodes, visits
