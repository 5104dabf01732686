"""LGCN's sub-graph selection (Gao, Wang and Ji 2018)."""

import itertools
from collections.abc import Sequence

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import Graph, Selection, arrays
from vicinal.graph.arrays import Array, Values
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
    rings = [np.unique(arrays.checked_indices(initial, graph.num_nodes, "initial"))]
    if len(rings[0]) > size:
        raise InputError(f"{len(rings[0])} initial nodes do not fit in a sub-graph of {size}.")
    limits = [caps or size] if caps is None or isinstance(caps, int) else caps
    for cap in itertools.chain(limits, itertools.repeat(limits[-1])):
        nodes = np.concatenate(rings)
        ring = np.setdiff1d(graph.indices[arrays.take_rows(graph.indptr, rings[-1])[1]], nodes)
        room = min(cap, size - len(nodes), len(ring))
        if room <= 0:
            break
        rings.append(rng.choice(ring, room, replace=False))
    return nodes


def induced(graph: Graph, parts: Sequence[Array]) -> Selection:
    """The batch of the sub-graphs on some sets of nodes. Each keeps the whole graph's degrees."""
    nodes, offsets = np.concatenate(parts), arrays.pointers(np.array([len(p) for p in parts]))
    keys = arrays.owners(offsets).astype(np.int64) << 32 | nodes
    order = np.argsort(keys)
    indptr, arcs = arrays.take_rows(graph.indptr, nodes)
    rows = arrays.owners(indptr)
    wanted = keys[rows] >> 32 << 32 | graph.indices[arcs]
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    inside = keys[found] == wanted
    arcs, indptr = arcs[inside], arrays.pointers(np.bincount(rows[inside], minlength=len(nodes)))
    weight = None if graph.weight is None else graph.weight[arcs]
    part = Graph(
        indptr, found[inside], len(nodes), weight, None, offsets, looped_degree(graph)[nodes]
    )
    return Selection(part, nodes, arcs if graph.order is None else graph.order[arcs])
