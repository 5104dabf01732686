"""Each node's k largest messages in every column, by insertion into k sorted rows."""

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, inlined, row_share, threads_for
from vicinal.kernels.cpu.simd import at, clear

_PADDING = 2**31 - 1


@inlined
def _insert(value: Array, origin: Array, filled: int, best: Array, arcs: Array) -> None:
    """Carry a row down the sorted slots, swapping where it wins. Ties go to the earlier arc."""
    for slot in range(min(filled, len(best))):
        held, held_arc = best[slot], arcs[slot]
        for column in range(len(value)):
            new, old, new_arc, old_arc = (
                value[column],
                held[column],
                origin[column],
                held_arc[column],
            )
            wins = (new > old) | (new != new) | ((new == old) & (new_arc < old_arc))
            held[column], value[column] = new if wins else old, old if wins else new
            held_arc[column] = new_arc if wins else old_arc
            origin[column] = old_arc if wins else new_arc
    if filled < len(best):
        for column in range(len(value)):
            best[filled, column], arcs[filled, column] = value[column], origin[column]


@compiled
def _top_k(
    part: int, parts: int, indptr: Array, indices: Array, weight: Array, x: Array,
    values: Array, origins: Array, out: Array, arcs: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    value, origin = values[part, : x.shape[1]], origins[part, : x.shape[1]]
    for row in range(first, last):
        start, degree = indptr[row], indptr[row + 1] - indptr[row]
        for filled in range(max(degree, out.shape[1])):
            arc = start + filled if filled < degree else _PADDING
            clear(value)
            if filled < degree:
                source, factor = x[indices[arc]], at(weight, arc) if len(weight) else np.float32(1)
                for column in range(len(value)):
                    value[column] = source[column] * factor
            for column in range(len(value)):
                origin[column] = arc
            _insert(value, origin, filled, out[row], arcs[row])


@compiled
def _top_k_gradient(
    part: int, parts: int, indptr: Array, indices: Array, order: Array, weight: Array,
    arcs: Array, grad: Array, out: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for row in range(first, last):
        total = out[row]
        clear(total)
        for back in range(indptr[row], indptr[row + 1]):
            target, arc = indices[back], order[back]
            factor = at(weight, back) if len(weight) else np.float32(1)
            for slot in range(grad.shape[1]):
                chosen, passed = arcs[target, slot], grad[target, slot]
                for column in range(len(total)):
                    share = passed[column] * factor
                    total[column] += share if chosen[column] == arc else np.float32(0)


_TOP_K, _TOP_K_GRADIENT = Kernel(_top_k), Kernel(_top_k_gradient)


def top_k(indptr: Array, indices: Array, weight: Array, x: Array, k: int) -> tuple[Array, Array]:
    """The values, of shape (targets, k, columns), and the arc that supplied each."""
    shape = len(indptr) - 1, k, x.shape[1]
    work = (len(indices) + shape[0]) * k * x.shape[1]
    # Spare columns keep the threads' scratch rows on different cache lines.
    rows = threads_for(work), x.shape[1] + 32
    outs = empty(*shape), empty(*shape, dtype=np.int32)
    scratch = empty(*rows), empty(*rows, dtype=np.int32)
    _TOP_K(work, indptr, indices, weight, x, *scratch, *outs, parts=rows[0])
    return outs


def top_k_gradient(
    indptr: Array, indices: Array, order: Array, weight: Array, arcs: Array, grad: Array
) -> Array:
    """Send `grad` back along the transposed arcs; `order` gives their forward numbers."""
    out = empty(len(indptr) - 1, grad.shape[2])
    work = len(indices) * grad.shape[1] * grad.shape[2]
    _TOP_K_GRADIENT(work, indptr, indices, order, weight, arcs, grad, out)
    return out
