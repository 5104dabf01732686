"""Graphs built from a graph and its features: simple, completed, extended and line graphs."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array
from vicinal.graph.graph import Graph
from vicinal.graph.inputs import Inputs, take
from vicinal.graph.sparse import dense
from vicinal.graph.transforms import both_ways, merge_edges, with_self_loops

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_DERIVED_ARCS = 200_000_000


def require_room(arcs: float, what: str) -> None:
    if arcs > MOST_DERIVED_ARCS:
        raise InputError(
            f"{what} would have about {arcs:,.0f} arcs, and the limit is {MOST_DERIVED_ARCS:,}. "
            "Use a method that needs only the graph's own edges, such as sage or gin."
        )


def to_scipy(graph: Graph) -> "csr_array":
    """The adjacency matrix, with a row for each target; parallel arcs are added together."""
    from scipy.sparse import csr_array

    weight = np.ones(graph.num_edges) if graph.weight is None else graph.weight
    shape = graph.num_dst, graph.num_src
    matrix = csr_array((weight, graph.indices, graph.indptr), shape=shape, copy=True)
    matrix.sum_duplicates()
    return matrix


def from_scipy(matrix: "csr_array", offsets: Array | None = None, weighted: bool = True) -> Graph:
    """The inverse of `to_scipy`, without the entries that are zero."""
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    weight = matrix.data if weighted else None
    return Graph(matrix.indptr, matrix.indices, matrix.shape[1], weight, offsets=offsets)


def reach(left: "csr_array", right: "csr_array", what: str) -> "csr_array":
    """`min(1, left @ right)` for matrices of zeros and ones."""
    require_room(np.minimum(left @ np.diff(right.indptr), right.shape[1]).sum(), what)
    product = left @ right
    product.data[:] = 1
    return product


def simple(inputs: Inputs) -> Inputs:
    """Undirected, unweighted and without loops or repeats, with its arcs sorted.

    An edge's features are the mean of those of the arcs that it stands for.
    """
    graph, x, edge_attr = inputs
    src, dst = (arrays.as_array(end) for end in graph.edges())
    kept = np.flatnonzero(src != dst)
    first, edge_of_arc = merge_edges(src[kept], dst[kept], directed=False)
    src, dst, edge = both_ways(src[kept][first], dst[kept][first])
    order = np.argsort(dst << 32 | src)
    if edge_attr is not None:
        slots = torch.from_numpy(edge_of_arc).to(edge_attr.device)
        total = edge_attr.new_zeros(len(first), edge_attr.shape[1])
        mean = total.index_add(0, slots, take(edge_attr, kept)) / slots.bincount()[:, None]
        edge_attr = take(mean, edge[order])
    return Inputs(
        Graph.from_edges(src[order], dst[order], graph.num_nodes, None, graph.offsets), x, edge_attr
    )


def looped_edges(graph: Graph, edge_attr: Tensor) -> Tensor:
    """Features for the arcs of `with_self_loops(graph)`. A loop's are zero, but for one more column."""
    looped = with_self_loops(graph)
    others = np.flatnonzero(graph.indices != graph.targets)
    rows = np.full(looped.num_edges, graph.num_edges)
    rows[looped.indices != looped.targets] = others if graph.order is None else graph.order[others]
    return take(_with_marked_row(edge_attr), rows)


def _with_marked_row(values: Tensor) -> Tensor:
    """One more row and one more column, which hold only a 1 where they cross."""
    return torch.block_diag(values, values.new_ones(1, 1))


def with_virtual_node(inputs: Inputs, both_directions: bool) -> Inputs:
    """End each graph with a node that hears all the others. One more column marks it and its arcs."""
    graph, x, edge_attr = inputs
    owner = arrays.owners(graph.offsets)
    offsets = graph.offsets + np.arange(graph.num_graphs + 1)
    moved = np.arange(graph.num_nodes) + owner
    src, dst = moved, offsets[1:][owner] - 1
    if both_directions:
        src, dst, _ = both_ways(src, dst)
    old_src, old_dst = (moved[arrays.as_array(end)] for end in graph.edges())
    weight = graph.edge_weights()
    extended = Graph.from_edges(
        np.concatenate([old_src, src]),
        np.concatenate([old_dst, dst]),
        int(offsets[-1]),
        None if weight is None else F.pad(weight, (0, len(src)), value=1),
        offsets,
    )
    rows = np.full(extended.num_nodes, graph.num_nodes)
    rows[moved] = np.arange(graph.num_nodes)
    if edge_attr is not None:
        edges = np.minimum(np.arange(extended.num_edges), graph.num_edges)
        edge_attr = take(_with_marked_row(edge_attr), edges)
    return Inputs(extended, take(_with_marked_row(dense(x)), rows), edge_attr)


def completed(graph: Graph, edge_attr: Tensor) -> tuple[Graph, Tensor]:
    """Join every two nodes of a graph that no arc joins. One more column marks the new arcs."""
    owner, sizes = arrays.owners(graph.offsets), np.diff(graph.offsets)
    require_room(np.square(sizes, dtype=float).sum(), "Joining every pair of nodes")
    indptr, src = arrays.take_rows(graph.offsets, owner)
    dst = arrays.owners(indptr).astype(np.int64)
    old_src, old_dst = (arrays.as_array(end) for end in graph.edges())
    new = (src != dst) & ~np.isin(dst << 32 | src, old_dst << 32 | old_src)
    src, dst = np.concatenate([old_src, src[new]]), np.concatenate([old_dst, dst[new]])
    rows = np.minimum(np.arange(len(src)), graph.num_edges)
    whole = Graph.from_edges(src, dst, graph.num_nodes, None, graph.offsets)
    return whole, take(_with_marked_row(edge_attr), rows)


def edge_to_node(graph: Graph, src: Array, dst: Array) -> Graph:
    """Make a node of each edge `src[k] - dst[k]`, joined to its ends; the graph's arcs stay.

    Edge `k` becomes node `k`, and the graph's own nodes follow.
    """
    count = len(src)
    ends = np.concatenate([src, dst]) + count
    links = both_ways(np.tile(np.arange(count), 2), ends)[:2]
    old = (arrays.as_array(end) + count for end in graph.edges())
    weight = graph.edge_weights()
    weight = None if weight is None else F.pad(weight, (0, 4 * count), value=1)
    new_src, new_dst = map(np.concatenate, zip(old, links, strict=True))
    return Graph.from_edges(new_src, new_dst, count + graph.num_nodes, weight)


def non_backtracking(graph: Graph) -> Graph:
    """The line graph of a graph's arcs in CSR order: `i -> j` hears `j -> l` for each `l` but `i`."""
    back = graph.transposed
    require_room(np.diff(back.indptr)[graph.targets].sum(), "The line graph")
    indptr, onward = arrays.take_rows(back.indptr, graph.targets)
    arc = arrays.owners(indptr)
    forward = back.indices[onward] != graph.indices[arc]
    assert back.order is not None
    offsets = graph.indptr[graph.offsets]
    return Graph.from_edges(
        back.order[onward][forward], arc[forward], graph.num_edges, None, offsets
    )


def ring_systems(graph: Graph) -> Array:
    """For a simple graph, a number that nodes share when no single edge's removal parts them."""
    from scipy.sparse import csgraph, csr_array

    count, matrix = graph.num_nodes, to_scipy(graph)
    if not count:
        return np.arange(0)
    # Bridges from one component to the next let a single search reach them all.
    leaders = np.unique(csgraph.connected_components(matrix)[1], return_index=True)[1]
    chain = csr_array((np.ones(len(leaders) - 1), (leaders[:-1], leaders[1:])), matrix.shape)
    visits, parent = csgraph.depth_first_order(matrix + chain, leaders[0])
    rank, src, dst = np.argsort(visits), graph.indices, graph.targets
    # With tree edges pointing down and the others up, exactly the rings are strongly connected.
    keep = (parent[dst] == src) | ((rank[dst] < rank[src]) & (parent[src] != dst))
    oriented = csr_array((np.ones(keep.sum()), (src[keep], dst[keep])), matrix.shape)
    return csgraph.connected_components(oriented, connection="strong")[1]
