"""What the samplers of blocks share."""

import operator

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import Blocks, Graph
from vicinal.graph.arrays import Array, Values
from vicinal.graph.blocks import Cut, checked_targets, expand

Seed = int | np.random.Generator


def key_from(seed: Seed) -> int:
    """A seed as it is, or one drawn from a generator."""
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**63))
    if not 0 <= operator.index(seed) < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2^63 - 1, not {seed}.")
    return int(seed)


class BlockSampler:
    """Draws a block for each of `layers` layers, outwards from some seed nodes."""

    def __init__(self, graph: Graph, layers: int, seed: Seed) -> None:
        if layers < 1:
            raise InputError("A sampler needs at least one layer.")
        self.graph, self.layers, self.seed, self.calls = graph, layers, key_from(seed), 0

    def sample(self, seeds: Values, step: int | None = None) -> Blocks:
        """The blocks, input side first, on which a network gives a row for each seed.

        Draws are fixed by the sampler's seed and by `step`, which by default counts the calls.
        """
        if step is None:
            step, self.calls = self.calls, self.calls + 1
        sequence = np.random.SeedSequence(self.seed, spawn_key=(key_from(step),))
        keys = (sequence.generate_state(self.layers, np.uint64) >> 1).tolist()
        return expand(
            self.graph,
            seeds,
            self.layers,
            lambda hop, nodes: self.draw(hop, checked_targets(self.graph, nodes), keys[hop]),
        )

    def draw(self, hop: int, targets: Array, key: int) -> Cut:
        raise NotImplementedError
