"""The part of a graph that a prediction depends on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vicinal.api.explaining.subjects import Subject
from vicinal.data.source import Source
from vicinal.graph import arrays, merge_edges
from vicinal.graph.arrays import Array

_MOST_NODES, _MOST_ARCS = 1500, 15_000


@dataclass(frozen=True)
class Region:
    """Some nodes of a source and arcs among them, in the source's order.

    Attributes:
        nodes: The source's numbers for the nodes. Other arrays number them as they stand here.
        hops: Each node's distance from the subject's own nodes; in a graph task, all are 1.
        closeness: How much of a random walk from the subject arrives at each node.
        arcs: Places in the source's given order.
        rows: The rows of `source.edges` that belong to the region.
        ends: The two nodes of each arc and then, where edges are the items, of each of `rows`.
    """

    subject: Subject
    nodes: Array
    hops: Array
    closeness: Array
    arcs: Array
    rows: Array
    ends: Array
    weight: Array | None

    @property
    def source(self) -> Source:
        return self.subject.source

    @property
    def place(self) -> int:
        """Which of the region's items is the subject."""
        if self.source.level == "graph":
            return 0
        items = self.nodes if self.source.level == "node" else self.rows
        return int(np.searchsorted(items, self.subject.item))

    @property
    def of_rows(self) -> slice:
        """The part of `ends` that goes with `rows`."""
        return slice(len(self.ends) - len(self.rows), None)

    @cached_property
    def _merged(self) -> tuple[Array, Array]:
        directed = bool(self.source.roles.get("directed"))
        return merge_edges(self.ends[:, 0], self.ends[:, 1], directed=directed)

    @cached_property
    def edges(self) -> Array:
        """The two nodes of each edge. All arcs and rows that join the same nodes are one edge."""
        ends = self.ends[self._merged[0]]
        return ends if self.source.roles.get("directed") else np.sort(ends, axis=1)

    @property
    def edge_of(self) -> Array:
        """The edge of each of `ends`."""
        return self._merged[1]

    @property
    def cost(self) -> int:
        """About how much work it is to predict on, counted in nodes."""
        return len(self.nodes) + len(self.arcs) // 10 + len(self.ends) - len(self.arcs)


def whole(subject: Subject) -> Region:
    """The subject's graph or, for a node or an edge, all of the source."""
    source = subject.source
    nodes = np.arange(source.graph.num_nodes)
    if source.level == "graph":
        nodes = nodes[slice(*source.graph.offsets[subject.item : subject.item + 2])]
    hops = np.where(np.isin(nodes, _own_nodes(subject)), 0, 1)
    return _among(subject, nodes, hops, np.ones(len(nodes)), 2)


def around(subject: Subject, depth: int) -> Region:
    """The nodes within `depth` hops or, if those are too many, the nearest of them."""
    nodes, hops, closeness = _nearest(subject, depth)

    def first(count: int) -> Region:
        order = nodes[:count].argsort()
        return _among(subject, nodes[order], hops[order], closeness[order], depth)

    region = first(len(nodes))
    if len(region.ends) <= _MOST_ARCS:
        return region
    # An arc comes in with the later of its two nodes.
    arrivals = nodes.argsort()[region.ends].max(axis=1)
    return first(max(np.partition(arrivals, _MOST_ARCS)[_MOST_ARCS], len(_own_nodes(subject))))


def _own_nodes(subject: Subject) -> Array:
    source = subject.source
    if source.ends is not None:
        return np.unique([end[subject.item] for end in source.ends])
    return np.array([subject.item] if source.level == "node" else [], int)


def _nearest(subject: Subject, depth: int) -> tuple[Array, Array, Array]:
    """Nodes by rising hops and falling closeness, with both."""
    graph, nodes = subject.source.graph, _own_nodes(subject)
    # Some methods send messages against the arcs too.
    ways = [graph, graph.transposed] if subject.source.roles.get("directed") else [graph]
    hops, closeness = np.zeros(len(nodes), int), np.ones(len(nodes))
    for hop in range(1, depth + 1):
        frontier, mass = nodes[hops == hop - 1], closeness[hops == hop - 1]
        arrived = np.zeros(graph.num_nodes)
        for way in ways:
            starts, arcs = arrays.take_rows(way.indptr, frontier)
            degree = np.diff(starts)
            shares = (mass / (degree + 1)).repeat(degree)
            arrived += np.bincount(way.indices[arcs], shares, len(arrived))
        arrived[nodes] = 0
        new = np.flatnonzero(arrived)
        new = new[np.argsort(-arrived[new], stable=True)[: _MOST_NODES - len(nodes)]]
        nodes, closeness = np.append(nodes, new), np.append(closeness, arrived[new])
        hops = np.append(hops, np.full(len(new), hop))
    return nodes, hops, closeness


def _among(subject: Subject, nodes: Array, hops: Array, closeness: Array, depth: int) -> Region:
    """Arcs between two nodes at `depth` are too far away to count."""
    source, graph = subject.source, subject.source.graph
    local = np.full(graph.num_nodes, -1, np.int32)
    local[nodes] = np.arange(len(nodes))

    def inside(src: Array, dst: Array) -> tuple[Array, Array]:
        ends = np.column_stack([local[src], local[dst]])
        kept = np.flatnonzero((ends >= 0).all(axis=1))
        kept = kept[hops[ends[kept]].min(axis=1) < depth]
        return kept, ends[kept]

    starts, stored = arrays.take_rows(graph.indptr, nodes)
    given = stored if graph.order is None else graph.order[stored]
    order = given.argsort()
    stored, given = stored[order], given[order]
    kept, ends = inside(graph.indices[stored], nodes[arrays.owners(starts)][order])
    arcs = rows = given[kept]
    if source.ends is not None:
        rows, row_ends = inside(*source.ends)
        ends = np.vstack([ends, row_ends])
    weight = None if graph.weight is None else graph.weight[stored[kept]]
    return Region(subject, nodes, hops, closeness, arcs, rows, ends, weight)
