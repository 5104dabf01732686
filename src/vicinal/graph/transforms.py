"""Graphs derived from a graph. Those that layers use are cached on the graph they came from."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import numpy as np

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.graph import Graph
from vicinal.graph.tracing import structural


def cached(transform: Callable[[Graph], Graph]) -> Callable[[Graph], Graph]:
    @wraps(transform)
    def lookup(graph: Graph) -> Graph:
        return graph.derived(transform, lambda: transform(graph))

    return structural(lookup)


@structural
def unweighted(graph: Graph) -> Graph:
    """The same arcs, each with weight 1."""
    return (
        graph if graph.weight is None else graph.derived(unweighted, lambda: graph.reweighted(None))
    )


def uncorrected(graph: Graph) -> Graph:
    """A sampled block with its arcs' own weights: importance corrections suit only sums and means."""
    drawn = graph.drawn
    if drawn is None:
        return graph
    return graph.derived(uncorrected, lambda: graph._with_weights(drawn.weight))


class Loops(NamedTuple):
    """For each target: its degree once it has one loop, that loop's weight, and the loops it had."""

    degree: Array
    weight: Array
    found: Array


def loops_of(graph: Graph) -> Loops:
    weight = arrays.frozen([] if graph.weight is None else graph.weight, np.float64)
    return graph.derived(
        Loops, lambda: Loops(*kernels.cpu.find_loops(graph.indptr, graph.indices, weight))
    )


@cached
def with_self_loops(graph: Graph) -> Graph:
    """Exactly one loop on each target, after its other arcs.

    A new loop has weight 1. A loop that was there keeps its weight, or their mean if several were.
    """
    if graph.num_dst > graph.num_src:
        raise InputError("Self loops need every target to be one of the sources.")
    loops = loops_of(graph)
    kept = graph.indices != arrays.owners(graph.indptr) if loops.found.any() else slice(None)
    indptr = arrays.pointers(np.diff(graph.indptr) - loops.found + 1)
    others = np.ones(indptr[-1], bool)
    others[indptr[1:] - 1] = False

    def joined(of_others: Array, of_loops: Array | None) -> Array:
        values = np.empty(len(others), of_others.dtype)
        values[others], values[indptr[1:] - 1] = (
            of_others[kept],
            1 if of_loops is None else of_loops,
        )
        return values

    loop_weight = graph.drawn.loop_weight if graph.drawn else loops.weight
    weight = None if graph.weight is None else joined(graph.weight, loop_weight)
    indices = joined(graph.indices, np.arange(graph.num_dst))
    rest = None, graph.offsets, graph.parent
    return Graph._trusted(indptr, indices, graph.num_src, weight, *rest)


def looped_degree(graph: Graph) -> Array:
    """Each source's degree in the whole graph, once every node has one self loop."""
    if graph.parent_degree is not None:
        return graph.parent_degree
    if graph.num_src != graph.num_dst:
        raise InputError("Normalising by degree needs a whole graph, or a block cut from one.")
    return loops_of(graph).degree


def require_no_negative_weights(graph: Graph) -> None:
    if graph.weight is not None and graph.weight.min(initial=0) < 0:
        arc = np.flatnonzero(graph.weight < 0)[0]
        raise InputError(
            f"The arc {graph.indices[arc]} -> {graph.targets[arc]} has weight "
            f"{graph.weight[arc]:g}. This method needs weights of 0 or more."
        )


def inverse_root(degree: Array) -> Array:
    """`degree^-1/2`, with `0^-1/2 = 0`."""
    return 1 / np.sqrt(np.where(degree > 0, degree, np.inf))


@cached
def gcn_normalised(graph: Graph) -> Graph:
    """`(D + I)^-1/2 (A + I) (D + I)^-1/2`, with in-degrees for `D`, and `0^-1/2 = 0`."""
    require_no_negative_weights(graph)
    return scaled_at_ends(with_self_loops(graph), inverse_root(looped_degree(graph)))


def as_gcn_matrix(graph: Graph) -> Graph:
    """A graph on which `GCNConv` multiplies by these weights, adding no loops and no scaling."""
    twin = graph._with_weights(graph.weight)
    twin.derived(inspect.unwrap(gcn_normalised), lambda: graph)
    return twin


def scaled_at_ends(graph: Graph, scale: Array) -> Graph:
    """`diag(scale) A diag(scale)`."""
    weight = scale.take(graph.indices) * np.repeat(scale[: graph.num_dst], np.diff(graph.indptr))
    return graph._with_weights(weight if graph.weight is None else weight * graph.weight)


@cached
def mean_normalised(graph: Graph) -> Graph:
    """`D^-1 A`. `D` adds up the weights' magnitudes, so mixed signs cannot cancel to nothing."""
    counts = np.diff(graph.indptr)
    if graph.weight is None:
        return graph._with_weights(np.repeat(1 / np.maximum(counts, 1), counts))
    used = np.flatnonzero(counts)
    total = np.add.reduceat(np.abs(graph.weight), graph.indptr[used])
    return graph._with_weights(graph.weight / np.where(total > 0, total, 1).repeat(counts[used]))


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


def without_arcs(graph: Graph) -> Graph:
    indptr, indices = np.zeros(graph.num_dst + 1, np.int64), np.empty(0, np.int32)
    return Graph._trusted(indptr, indices, graph.num_src, offsets=graph.offsets)
