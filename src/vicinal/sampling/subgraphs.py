"""LGCN's sub-graph selection (Gao, Wang and Ji 2018)."""

import itertools
from collections.abc import Sequence

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import Graph, Selection, arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.blocks import block, checked_targets
from vicinal.graph.transforms import looped_degree


def grow_subgraph(
    graph: Graph,
    initial: Values,
    size: int,
    rng: np.random.Generator,
    caps: int | Sequence[int] | None = None,
) -> Array:
    """At most `size` nodes: the initial ones, then ring after ring of their neighbours.

    A ring keeps a uniform draw of at most `caps` nodes; a list gives one cap for each ring, and
    its last holds for the rest.
    """
    nodes = ring = np.unique(checked_targets(graph, initial))
    if len(nodes) > size:
        raise InputError(f"{len(nodes)} initial nodes do not fit in a sub-graph of {size}.")
    limits = [caps or size] if caps is None or isinstance(caps, int) else caps
    for cap in itertools.chain(limits, itertools.repeat(limits[-1])):
        reached = block(graph, ring).nodes
        ring = reached[~np.isin(reached, nodes)]
        room = min(cap, size - len(nodes), len(ring))
        if room <= 0:
            break
        ring = rng.choice(ring, room, replace=False)
        nodes = np.concatenate([nodes, ring])
    return nodes


def induced(graph: Graph, parts: Sequence[Array]) -> Selection:
    """The batch of the sub-graphs on some sets of nodes. Each keeps the whole graph's degrees."""
    nodes, offsets = np.concatenate(parts), arrays.pointers(np.array([len(p) for p in parts]))
    counts, sources, weights, edges = [], [], [], []
    for own, start in zip(parts, offsets, strict=False):
        whole, _, rows = block(graph, own)
        inside = np.flatnonzero(whole.indices < len(own))
        counts.append(np.diff(np.searchsorted(inside, whole.indptr)))
        sources.append(whole.indices[inside] + start)
        edges.append(rows[inside])
        if whole.weight is not None:
            weights.append(whole.weight[inside])
    indptr, weight = (
        arrays.pointers(np.concatenate(counts)),
        np.concatenate(weights) if weights else None,
    )
    degree = looped_degree(graph)[nodes]
    part = Graph(indptr, np.concatenate(sources), len(nodes), weight, None, offsets, degree)
    return Selection(part, nodes, np.concatenate(edges))
