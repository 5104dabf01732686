"""Draw arcs into some targets. A target's draw depends on the key and on that node alone."""

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.draws import below, stream, uniform
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, inlined, row_share

NEVER, ALWAYS, IF_FEW = range(3)
"""When draws are made with replacement."""


@inlined
def _candidates(indptr: Array, chance: Array, node: int) -> int:
    if not len(chance):
        return indptr[node + 1] - indptr[node]
    count = 0
    for arc in range(indptr[node], indptr[node + 1]):
        count += chance[arc] > 0
    return count


@compiled
def _count(
    part: int, parts: int, indptr: Array, chance: Array, targets: Array, fanout: int, mode: int,
    counts: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(targets))
    for row in range(first, last):
        simd.fetch(indptr, targets[min(row + 16, last - 1)])
        found = _candidates(indptr, chance, targets[row])
        counts[row] = min(found, fanout) if mode == NEVER or not found else fanout


@compiled
def _evenly(own: np.uint64, start: int, degree: int, replace: bool, arcs: Array) -> None:
    size = len(arcs)
    if replace:
        for draw in range(size):
            arcs[draw] = start + below(own, draw, degree)
    elif size == degree:
        for draw in range(size):
            arcs[draw] = start + draw
    elif size <= 32 or size * size <= 16 * degree:
        # Floyd's algorithm, whose cost does not grow with the degree.
        for draw in range(size):
            top = degree - size + draw
            arc, taken = start + below(own, draw, top + 1), False
            for earlier in range(draw):
                taken |= simd.at(arcs, earlier) == arc
            arcs[draw] = start + top if taken else arc
    else:
        draw = 0
        for place in range(degree):
            if below(own, place, degree - place) < size - draw:
                arcs[draw] = start + place
                draw += 1


@compiled
def _by_weight_replacing(
    own: np.uint64, start: int, row: Array, arcs: Array, factors: Array
) -> None:
    """The draws come in rising order, so one pass over the row finds them all."""
    total, last = 0.0, 0
    for place in range(len(row)):
        total += row[place]
        last = place if row[place] > 0 else last
    place, reached, rest = 0, row[0], 1.0
    for draw in range(len(arcs)):
        rest *= (1 - uniform(own, draw)) ** (1 / (len(arcs) - draw))
        while reached <= (1 - rest) * total and place < last:
            place += 1
            reached += row[place]
        arcs[draw], factors[draw] = start + place, total / (len(arcs) * row[place])


@compiled
def _by_weight(own: np.uint64, start: int, row: Array, arcs: Array, factors: Array) -> None:
    """Systematic sampling: an arc is kept with a chance of `min(1, weight / step)`."""
    size, sure, step, left = len(arcs), -1, np.inf, 0
    while True:
        heavy, rest, left = 0, 0.0, 0
        for weight in row:
            heavy += weight >= step
            rest += weight if weight < step else 0
            left += weight > 0
        if heavy == sure or heavy >= size:
            break
        sure, step = heavy, min(step, rest / (size - heavy))
    draw, reached = 0, uniform(own, 0)
    for place in range(len(row)):
        if row[place] > 0 and draw < size:
            share = min(1.0, row[place] / step)
            reached += share
            # The second test keeps the count exact whatever the rounding.
            if reached >= draw + 1 or left <= size - draw:
                arcs[draw], factors[draw] = start + place, 1 / share
                draw += 1
            left -= 1


@compiled
def _draw(
    part: int, parts: int, indptr: Array, chance: Array, targets: Array, mode: int, key: int,
    rows: Array, arcs: Array, factors: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, rows)
    for row in range(first, last):
        simd.fetch(indptr, targets[min(row + 8, last - 1)])
        node, low, high = targets[row], rows[row], rows[row + 1]
        if low == high:
            continue
        own, start, stop = stream(key, node), indptr[node], indptr[node + 1]
        replace = mode == ALWAYS or _candidates(indptr, chance, node) < high - low
        if not len(chance):
            _evenly(own, start, stop - start, replace, arcs[low:high])
            for place in range(low, high):
                factors[place] = (stop - start) / (high - low)
        elif replace:
            _by_weight_replacing(own, start, chance[start:stop], arcs[low:high], factors[low:high])
        else:
            _by_weight(own, start, chance[start:stop], arcs[low:high], factors[low:high])


_COUNT, _DRAW = Kernel(_count), Kernel(_draw)
_EVEN = np.empty(0)
_EVEN.flags.writeable = False


def draw_arcs(
    indptr: Array, chance: Array | None, targets: Array, fanout: int, mode: int, key: int
) -> tuple[Array, Array, Array]:
    """Row pointers, the arcs drawn, and for each one over the times it is expected to be drawn."""
    chance = _EVEN if chance is None else chance
    rows = np.zeros(len(targets) + 1, np.int64)
    _COUNT(16 * len(targets), indptr, chance, targets, fanout, mode, rows[1:])
    np.cumsum(rows, out=rows)
    arcs, factors = empty(int(rows[-1]), dtype=np.int64), empty(int(rows[-1]), dtype=np.float64)
    _DRAW(8 * len(arcs), indptr, chance, targets, mode, key, rows, arcs, factors)
    return rows, arcs, factors
