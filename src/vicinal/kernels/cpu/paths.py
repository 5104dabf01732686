"""Weighted counts of the paths between nodes. A path takes `step` once or twice, and then `last`."""

import numpy as np

from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, row_share, threads_for

Matrix = tuple[Array, Array, Array]
"""The row pointers, columns and values of a CSR matrix."""


@compiled
def _spread(
    indptr: Array,
    indices: Array,
    values: Array,
    source: int,
    twice: bool,
    near: Array,
    reached: Array,
) -> int:
    """Add up the positive weights of the paths from a source, and list the nodes that they reach."""
    count = 0
    for arc in range(indptr[source], indptr[source + 1]):
        middle, weight = indices[arc], values[arc] if twice else np.float32(1)
        for onward in range(
            indptr[middle] if twice else arc, indptr[middle + 1] if twice else arc + 1
        ):
            node = indices[onward]
            reached[count] = node
            count += near[node] == 0
            near[node] += weight * values[onward]
    return count


@compiled
def _between(
    part: int, parts: int, indptr: Array, indices: Array, values: Array, twice: bool,
    starts: Array, senders: Array, weights: Array, asked: Array, targets: Array,
    nears: Array, lists: Array, out: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, asked)
    near, reached = nears[part], lists[part]
    for source in range(first, last):
        if asked[source] < asked[source + 1]:
            count = _spread(indptr, indices, values, source, twice, near, reached)
            for pair in range(asked[source], asked[source + 1]):
                total = 0.0
                for arc in range(starts[targets[pair]], starts[targets[pair] + 1]):
                    total += near[senders[arc]] * weights[arc]
                out[pair] = total
            for node in reached[:count]:
                near[node] = 0


@compiled
def _towards(
    part: int, parts: int, indptr: Array, indices: Array, values: Array, twice: bool,
    starts: Array, columns: Array, weights: Array, sources: Array, nears: Array, lists: Array, out: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(sources))
    near, reached = nears[part], lists[part]
    for row in range(first, last):
        count = _spread(indptr, indices, values, sources[row], twice, near, reached)
        for node in reached[:count]:
            for arc in range(starts[node], starts[node + 1]):
                out[row, columns[arc]] += near[node] * weights[arc]
            near[node] = 0


_BETWEEN, _TOWARDS = Kernel(_between), Kernel(_towards)


def _scratch(work: int, nodes: int) -> tuple[Array, Array]:
    shape = threads_for(work), nodes + 1
    return np.zeros(shape, np.float32), np.empty(shape, np.int32)


def paths_between(step: Matrix, twice: bool, last: Matrix, asked: Array, targets: Array) -> Array:
    """For pairs in CSR form by source. `last` has a row for each target."""
    out, scratch = (
        np.empty(len(targets), np.float32),
        _scratch(work := 256 * len(targets), len(asked)),
    )
    _BETWEEN(work, *step, twice, *last, asked, targets, *scratch, out, parts=len(scratch[0]))
    return out


def paths_towards(step: Matrix, twice: bool, last: Matrix, sources: Array, width: int) -> Array:
    """A row for each source. `last` has a row for each node, and `width` columns."""
    out, scratch = (
        np.zeros((len(sources), width), np.float32),
        _scratch(work := 256 * len(sources), len(step[0])),
    )
    _TOWARDS(work, *step, twice, *last, sources, *scratch, out, parts=len(scratch[0]))
    return out
