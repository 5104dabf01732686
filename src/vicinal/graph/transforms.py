"""Graphs derived from a graph. Those that layers use are cached on the graph they came from."""

from collections.abc import Callable
from functools import wraps

import numpy as np

from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.graph import Graph


def cached(transform: Callable[[Graph], Graph]) -> Callable[[Graph], Graph]:
    @wraps(transform)
    def lookup(graph: Graph) -> Graph:
        return graph.derived(transform, lambda: transform(graph))

    return lookup


def unweighted(graph: Graph) -> Graph:
    """The same arcs, each with weight 1."""
    return (
        graph if graph.weight is None else graph.derived(unweighted, lambda: graph.reweighted(None))
    )


@cached
def with_self_loops(graph: Graph) -> Graph:
    """Exactly one loop on each target, after its other arcs.

    A new loop has weight 1. A loop that was there keeps its weight, or their mean if several were.
    """
    if graph.num_dst > graph.num_src:
        raise InputError("Self loops need every target to be one of the sources.")
    nodes, targets = graph.num_dst, arrays.owners(graph.indptr)
    loop = graph.indices == targets
    loops = np.bincount(targets[loop], minlength=nodes)
    indptr = arrays.pointers(np.diff(graph.indptr) - loops + 1)
    others = np.ones(indptr[-1], bool)
    others[indptr[1:] - 1] = False

    def joined(of_others: Array, of_loops: Array) -> Array:
        values = np.empty(len(others), of_others.dtype)
        values[others], values[~others] = of_others[~loop], of_loops
        return values

    weight = None
    if graph.weight is not None:
        total = np.bincount(targets[loop], graph.weight[loop], nodes)
        weight = joined(graph.weight, np.where(loops, total / np.maximum(loops, 1), 1))
    indices = joined(graph.indices, np.arange(nodes))
    return Graph(indptr, indices, graph.num_src, weight, None, graph.offsets, graph.parent_degree)


def looped_degree(graph: Graph) -> Array:
    """Each source's degree in the whole graph, once every node has one self loop."""
    if graph.parent_degree is not None:
        return graph.parent_degree
    if graph.num_src != graph.num_dst:
        raise InputError("Normalising by degree needs a whole graph, or a block cut from one.")
    return with_self_loops(graph).degree


@cached
def gcn_normalised(graph: Graph) -> Graph:
    """`(D + I)^-1/2 (A + I) (D + I)^-1/2`, with in-degrees for `D`, and `0^-1/2 = 0`."""
    if graph.weight is not None and (graph.weight < 0).any():
        arc = np.flatnonzero(graph.weight < 0)[0]
        raise InputError(
            f"The arc {graph.indices[arc]} -> {graph.targets[arc]} has weight "
            f"{graph.weight[arc]:g}. This method takes the root of the degree, so it needs "
            "weights of 0 or more."
        )
    looped, degree = with_self_loops(graph), looped_degree(graph)
    scale = np.where(degree > 0, degree, np.inf) ** -0.5
    weight = scale[looped.indices] * np.repeat(scale[: graph.num_dst], np.diff(looped.indptr))
    return looped.reweighted(weight if looped.weight is None else weight * looped.weight)


@cached
def mean_normalised(graph: Graph) -> Graph:
    """`D^-1 A`. `D` adds up the weights' magnitudes, so mixed signs cannot cancel to nothing."""
    weight = np.ones(graph.num_edges) if graph.weight is None else graph.weight
    targets = arrays.owners(graph.indptr)
    total = np.bincount(targets, np.abs(weight), graph.num_dst)
    return graph.reweighted(weight / np.where(total > 0, total, 1)[targets])


def merge_edges(
    src: Array, dst: Array, *, directed: bool, kind: Array | None = None
) -> tuple[Array, Array]:
    """Find the distinct edges among some rows: the first row of each, and each row's edge.

    Rows of different `kind` are different edges. Edges come sorted by their ends.
    """
    if not directed:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    keys = dst.astype(np.int64) << 32 | src
    if kind is not None:
        keys = np.unique(keys, return_inverse=True)[1] << 32 | kind
    _, first, edge_of_row = np.unique(keys, return_index=True, return_inverse=True)
    return first, edge_of_row


def both_ways(src: Array, dst: Array) -> tuple[Array, Array, Array]:
    """The arcs of some undirected edges, and the edge of each arc. A loop is one arc."""
    turned = np.flatnonzero(src != dst)
    edge = np.concatenate([np.arange(len(src)), turned])
    return np.concatenate([src, dst[turned]]), np.concatenate([dst, src[turned]]), edge


def to_undirected(graph: Graph) -> Graph:
    """One arc each way for every linked pair, with the mean of the weights that pair had."""
    if graph.num_src != graph.num_dst:
        raise InputError("Only a whole graph or a batch can be made undirected.")
    first, edge_of_arc = merge_edges(graph.indices, graph.targets, directed=False)
    ends = graph.indices[first], graph.targets[first]
    src, dst, edge = both_ways(np.minimum(*ends), np.maximum(*ends))
    weight = None
    if graph.weight is not None:
        weight = (np.bincount(edge_of_arc, graph.weight) / np.bincount(edge_of_arc))[edge]
    return Graph.from_edges(src, dst, graph.num_nodes, weight, graph.offsets)
