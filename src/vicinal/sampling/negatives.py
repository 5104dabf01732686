"""Pairs of nodes that are not linked."""

import logging

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import Graph, KnownLinks, Links, arrays
from vicinal.graph.arrays import Array
from vicinal.sampling.base import Seed, key_from
from vicinal.sampling.walks import Walks, walk_neighbourhoods

log = logging.getLogger(__name__)

_ROUNDS = 8


class NegativeSampler:
    """A negative has the relation and the node types of the link that it is drawn for.

    It is never a known link, and never joins a node to itself. `types` numbers each node's type.
    """

    def __init__(self, known: KnownLinks, types: Array | None = None) -> None:
        self.known, self.types = known, np.zeros(known.nodes, int) if types is None else types
        self._sizes = np.bincount(self.types)
        self._starts, self._order = (
            arrays.pointers(self._sizes),
            np.argsort(self.types, stable=True),
        )

    def peers(self, nodes: Array, rng: np.random.Generator) -> Array:
        """For each node, one of its type, drawn evenly."""
        if len(self._sizes) == 1:
            return rng.integers(self._sizes[0], size=len(nodes))
        types = self.types[nodes]
        steps = (rng.random(len(nodes)) * self._sizes[types]).astype(np.int64)
        return self._order[self._starts[types] + steps]

    def _drawn(self, links: Links, rng: np.random.Generator, both: bool) -> Links:
        src, dst = self.peers(links.src, rng), self.peers(links.dst, rng)
        if not both:
            # Between two types, the question is which target a source chooses.
            stays = (self.types[src] != self.types[dst]) | (rng.random(len(links)) < 0.5)
            src, dst = np.where(stays, links.src, src), np.where(stays, dst, links.dst)
        return Links(src, dst, links.kind, links.nodes)

    def sample(self, links: Links, rng: np.random.Generator, both: bool = False) -> Links:
        """One for each link, with one end redrawn or `both`. In a very dense graph, a few less."""
        found = []
        for _ in range(_ROUNDS):
            taken = self.known.holds(drawn := self._drawn(links, rng, both))
            found.append(drawn[~taken])
            if not len(links := links[taken]):
                break
        return Links.joined(found)

    def distinct(self, links: Links, rng: np.random.Generator) -> Links:
        """One for each link, with both ends redrawn and no two alike; or all that there are."""
        found, wanted = links[:0], len(links)
        for _ in range(_ROUNDS):
            found, fresh = self._with_new(found, self._drawn(links, rng, both=True))
            if not len(links := links[~fresh]):
                return found
        # Draws fail so often only where most pairs are linked, and then all pairs are few.
        forms = np.column_stack([self.types[links.src], links.kind, self.types[links.dst]])
        for (a, kind, b), count in zip(*np.unique(forms, axis=0, return_counts=True), strict=True):
            ends = np.meshgrid(np.flatnonzero(self.types == a), np.flatnonzero(self.types == b))
            src, dst = rng.permutation(np.reshape(ends, (2, -1)), axis=1)
            every = Links(src, dst, np.full(len(src), kind), links.nodes)
            found = self._with_new(found, every)[0][: len(found) + count]
        if not len(found):
            raise InputError(
                "Every pair of nodes is linked already, so no link is left to predict."
            )
        if len(found) < wanted:
            log.warning(
                f"{wanted:,} unlinked pairs were wanted, but there are only {len(found):,}."
            )
        return found

    def _with_new(self, found: Links, drawn: Links) -> tuple[Links, Array]:
        both = Links.joined([found, drawn])
        fresh = np.zeros(len(both), bool)
        fresh[both.firsts(self.known.directed)] = True
        fresh &= ~self.known.holds(both)
        return both[fresh], fresh[len(found) :]

    def hard(self, graph: Graph, first: int, last: int, seed: Seed) -> Graph:
        """For each node, those that walks with restarts from it rank from `first` to `last`."""
        walks = Walks(neighbours=last, walks=4 * last, walk_length=5, restart=0.15)
        near = walk_neighbourhoods(graph, walks, seed)
        # Each node's arcs come in order of falling visits.
        kept = np.arange(near.num_edges) - near.indptr[near.targets] >= first - 1
        return Graph.from_edges(near.indices[kept], near.targets[kept], graph.num_nodes)


def negative_pairs(
    graph: Graph, count: int, seed: Seed = 0, directed: bool = False
) -> tuple[Array, Array]:
    """Distinct pairs of different nodes that no arc joins; fewer, with a warning, if they run out."""
    if count < 0:
        raise InputError(f"The count of pairs cannot be {count}.")
    known = KnownLinks(Links.of(graph.indices, graph.targets, graph.num_nodes), directed)
    like = Links.of(np.zeros(count, int), np.zeros(count, int), graph.num_nodes)
    found = NegativeSampler(known).distinct(like, np.random.default_rng(key_from(seed)))
    return found.src, found.dst
