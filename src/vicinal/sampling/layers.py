"""Layer-wise importance sampling: all the nodes of a layer share one draw from the layer below."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import Graph, arrays, gcn_normalised, mean_normalised
from vicinal.graph.arrays import Array
from vicinal.graph.blocks import Cut, cut, full_cut
from vicinal.sampling.base import BlockSampler, Seed

_ARCS_AT_ONCE = 1 << 20


class LayerDraw(NamedTuple):
    """A block, and for each of its sources the times that it was drawn and its place in the draw's
    candidates, which are the sources of the whole block."""

    part: Cut
    times: Array
    places: Array


def keep_drawn(graph: Graph, whole: Cut, times: Array, expected: Array) -> LayerDraw:
    """Keep those arcs of a whole block whose sources were drawn, weighted by `times / expected`."""
    count = whole.graph.num_dst
    factors = np.divide(times, expected, out=np.zeros(len(times)), where=times > 0)
    targets = arrays.frozen(whole.nodes[:count], np.int32)
    kept = np.flatnonzero(times.take(whole.graph.indices))
    sources, rows = whole.graph.indices[kept], np.searchsorted(kept, whole.graph.indptr)
    arcs = kept + (graph.indptr[targets] - whole.graph.indptr[:-1]).repeat(np.diff(rows))
    part = cut(graph, targets, rows, arcs, factors[sources], factors[:count])
    places = np.arange(len(part.nodes))
    places[part.graph.indices] = sources
    return LayerDraw(part, times[places], places)


def draw_from(chance: Array, size: int, key: int) -> Array:
    """How often each item comes up in `size` independent draws."""
    return np.random.default_rng(key).multinomial(size, chance)


def column_importance(graph: Graph) -> Array:
    """FastGCN's `q`: the squared norm of each column of GCN's matrix, scaled to sum to 1."""

    def compute() -> Array:
        squares = np.zeros(graph.num_nodes)
        for rows in arrays.row_ranges(graph.indptr, _ARCS_AT_ONCE):
            part, nodes, _ = full_cut(graph, np.arange(rows.start, rows.stop))
            matrix = gcn_normalised(part)
            assert matrix.weight is not None
            squares[nodes] += np.bincount(matrix.indices, matrix.weight**2, len(nodes))
        return squares / (squares.sum() or 1)

    return graph.derived(column_importance, compute)


class LayerSampler(BlockSampler):
    """Chen, Ma and Xiao 2018, "FastGCN": each layer draws nodes from `column_importance`.

    Draws are independent and with replacement, and an arc's weight is multiplied by
    `times drawn / (size q)`. A target's self loop counts only if that node was drawn.

    Args:
        sizes: The draws for each hop from the seeds; -1 keeps every neighbour.
        nearby: Draw only among the targets and their neighbours, with `q` renormalised over them.
    """

    def __init__(
        self, graph: Graph, sizes: Sequence[int], seed: Seed = 0, *, nearby: bool = False
    ) -> None:
        super().__init__(graph, len(sizes), seed)
        if any(size < 1 and size != -1 for size in sizes):
            raise InputError(f"A layer's size must be at least 1, or -1, not {sizes}.")
        self.sizes, self.nearby, self.importance = list(sizes), nearby, column_importance(graph)

    def draw(self, hop: int, targets: Array, key: int) -> Cut:
        whole, size = full_cut(self.graph, targets), self.sizes[hop]
        if size < 0:
            return whole
        chance = self.importance[whole.nodes]
        total = chance.sum()
        if total and (self.nearby or total > 1):
            chance /= total
        # All the nodes that cannot reach a target are one more outcome.
        times = draw_from(np.append(chance, 0), size, key)[:-1] * (chance > 0)
        return keep_drawn(self.graph, whole, times, size * chance).part


class AdaptiveDraw(NamedTuple):
    """A `LayerDraw`, with its candidates and for each of those `sum_v p(u|v)` and `sum_v p(u|v)^2`."""

    draw: LayerDraw
    candidates: Array
    reach: Array
    squared_reach: Array


class AdaptiveSampler(BlockSampler):
    """Huang et al. 2018, AS-GCN: each layer draws among the neighbours of the layer above.

    `p(u|v)` is row `v` of GCN's matrix, scaled to sum to 1. `chance` takes the candidates and
    their `sum_v p(u|v)`, and gives weights in proportion to `q`; by default they are those sums.
    After `sample`, `top` holds the draw next to the seeds.
    """

    top: AdaptiveDraw

    def __init__(
        self,
        graph: Graph,
        sizes: Sequence[int],
        seed: Seed = 0,
        chance: Callable[[Array, Array], Array] = lambda candidates, reach: reach,
    ) -> None:
        super().__init__(graph, len(sizes), seed)
        if min(sizes) < 1:
            raise InputError(f"A layer's size must be at least 1, not {sizes}.")
        self.sizes, self.chance = list(sizes), chance

    def draw(self, hop: int, targets: Array, key: int) -> Cut:
        whole, size = full_cut(self.graph, targets), self.sizes[hop]
        p = mean_normalised(gcn_normalised(whole.graph))
        assert p.weight is not None
        reach, squared = (np.bincount(p.indices, p.weight**power, p.num_src) for power in (1, 2))
        q = np.asarray(self.chance(whole.nodes, reach), np.float64)
        q = q / total if 0 < (total := q.sum()) < np.inf else np.full(len(q), 1 / max(len(q), 1))
        drawn = keep_drawn(
            self.graph, whole, draw_from(np.append(q, 0), size, key)[:-1] * (q > 0), size * q
        )
        if not hop:
            self.top = AdaptiveDraw(drawn, whole.nodes, reach, squared)
        return drawn.part
