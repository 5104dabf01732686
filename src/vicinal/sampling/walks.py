"""Random walks, and PinSage's neighbourhoods (Ying et al. 2018)."""

from dataclasses import dataclass

import numpy as np

from vicinal import kernels, scratch
from vicinal.errors import InputError
from vicinal.graph import Graph, arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.blocks import Cut, checked_targets, renumbered
from vicinal.graph.graph import Parent
from vicinal.options import Options, option
from vicinal.sampling.base import BlockSampler, Seed, key_from


def random_walks(graph: Graph, starts: Values, length: int, rng: Seed) -> Array:
    """The `length` nodes after each start, stepping to a uniformly drawn node that sends to it.

    A walk stays where no arc leads on.
    """
    starts = checked_targets(graph, starts)
    return kernels.cpu.walk(graph.indptr, graph.indices, starts, length, key_from(rng))


@dataclass(frozen=True, kw_only=True)
class Walks(Options):
    neighbours: int = option(20, "most visited nodes that a node listens to", least=1, most=1000)
    walks: int = option(50, "walks from each node", least=1, most=100_000)
    walk_length: int = option(2, "steps of a walk", least=1, most=100)
    walk_hops: int = option(1, "arcs in a step: 2 for item, collection, item", least=1, most=10)
    restart: float = option(
        0.0, "chance that a step sets out from the start again", least=0, most=1
    )


def _neighbourhoods(graph: Graph, starts: Array, walks: Walks, key: int) -> Graph:
    if len(starts) * walks.neighbours > arrays.MOST_ITEMS:
        raise InputError("These neighbourhoods would have too many arcs. Ask for fewer neighbours.")
    settings = walks.neighbours, walks.walks, walks.walk_length, walks.walk_hops, walks.restart
    nodes, visits = kernels.cpu.most_visited(graph.indptr, graph.indices, starts, *settings, key)
    found = visits > 0
    sizes = found.sum(axis=1)
    shares = visits[found] / visits.sum(axis=1).repeat(sizes)
    return Graph._trusted(arrays.pointers(sizes), nodes[found], graph.num_nodes, shares)


def walk_neighbourhoods(graph: Graph, walks: Walks, seed: Seed = 0) -> Graph:
    """A graph in which each node hears the other nodes that its walks visit most.

    The weights into a node are those visits, scaled to sum to 1.
    """
    starts = checked_targets(graph, np.arange(graph.num_nodes))
    runs, key = scratch.pieces(len(starts), 48 * walks.neighbours), key_from(seed)
    parts = (_neighbourhoods(graph, starts[run], walks, key) for run in runs)
    indptr, indices, weight = scratch.joined_csr(
        (part.indptr, part.indices, np.asarray(part.weight)) for part in parts
    )
    return Graph._trusted(indptr, indices, graph.num_nodes, weight, None, graph.offsets)


class WalkSampler(BlockSampler):
    """Blocks of `walk_neighbourhoods`, walked afresh for the nodes that a batch needs.

    Their arcs need not be edges of the graph, so they have no edge features. A node's weights and
    its self loop each come to 1, which makes every degree 2.
    """

    def __init__(self, graph: Graph, layers: int, seed: Seed = 0, **walks: float) -> None:
        super().__init__(graph, layers, seed)
        self.walks = Walks.of(walks)

    def draw(self, hop: int, targets: Array, key: int) -> Cut:
        near = _neighbourhoods(self.graph, targets, self.walks, key)
        arcs = np.arange(near.num_edges)
        nodes, sources = renumbered(self.graph, near.indices, targets, near.indptr, arcs)
        degree = Parent(np.full(len(nodes), 2.0))
        part = Graph._trusted(near.indptr, sources, len(nodes), near.weight, None, None, degree)
        return Cut(part, nodes, arcs[:0])
