"""Neighbour sampling (Hamilton, Ying and Leskovec 2017)."""

import operator
from collections.abc import Sequence
from typing import Literal, get_args

from vicinal import kernels
from vicinal.errors import InputError, unknown
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array
from vicinal.graph.blocks import Cut, cut, full_cut
from vicinal.graph.transforms import require_no_negative_weights
from vicinal.sampling.base import BlockSampler, Seed

Replace = Literal["never", "always", "mixed"]
"""In the order of the kernel's modes."""

MOST_FANOUT = 1_000_000


class NeighborSampler(BlockSampler):
    """At each hop from the seeds, every node draws some of the arcs that lead into it.

    A block's weights are the graph's, divided by how often each arc is expected to be drawn, so
    weighted sums and means are unbiased. A node's draw does not depend on the rest of the batch.

    Args:
        fanouts: How many arcs a node draws, hop by hop from the seeds; -1 keeps them all.
            GraphSAGE's `s_1 = 25, s_2 = 10` counts from the input side, and is `[10, 25]` here.
        replace: `never` draws at most that many; `always` draws with replacement; `mixed`, the
            paper's, does so only for a node that has too few.
        weighted: Draw in proportion to the graph's weights, rather than evenly.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Sequence[int],
        seed: Seed = 0,
        *,
        replace: Replace | bool = "never",
        weighted: bool = False,
    ) -> None:
        super().__init__(graph, len(fanouts), seed)
        self.fanouts = list(map(operator.index, fanouts))
        if not all(-1 <= fanout <= MOST_FANOUT for fanout in self.fanouts):
            raise InputError(f"Fan-outs must be from 0 to {MOST_FANOUT:,}, or -1, not {fanouts}.")
        if isinstance(replace, bool):
            replace = "always" if replace else "never"
        if replace not in get_args(Replace):
            raise unknown("kind of replacement", replace, get_args(Replace))
        if weighted:
            require_no_negative_weights(graph)
        self._mode, self._chance = (
            get_args(Replace).index(replace),
            graph.weight if weighted else None,
        )

    def draw(self, hop: int, targets: Array, key: int) -> Cut:
        graph, fanout = self.graph, self.fanouts[hop]
        if fanout < 0:
            return full_cut(graph, targets)
        if self._mode and len(targets) * fanout > arrays.MOST_ITEMS:
            raise InputError("This block would have too many arcs. Use smaller fan-outs.")
        drawn = kernels.cpu.draw_arcs(graph.indptr, self._chance, targets, fanout, self._mode, key)
        return cut(graph, targets, *drawn)
