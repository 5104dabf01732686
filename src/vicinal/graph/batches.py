"""Many graphs as one disjoint union."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.graph import Graph


class Selection(NamedTuple):
    """Part of a graph, and the rows of that graph's node and edge features that go with it."""

    graph: Graph
    nodes: Array
    edges: Array


def batch(graphs: Sequence[Graph]) -> Graph:
    """The disjoint union. Concatenate the graphs' node and edge features in the same order."""
    if not graphs or any(graph.num_src != graph.num_dst for graph in graphs):
        raise InputError("A batch needs at least one graph, and whole graphs rather than blocks.")
    offsets = arrays.pointers(np.array([graph.num_nodes for graph in graphs]))
    src, dst, weights = [], [], []
    for graph, start in zip(graphs, offsets[:-1], strict=True):
        src.append(graph.in_given_order(graph.indices) + start)
        dst.append(graph.in_given_order(graph.targets) + start)
        weight = np.ones(graph.num_edges) if graph.weight is None else graph.weight
        weights.append(graph.in_given_order(weight))
    weighted = any(graph.weight is not None for graph in graphs)
    return Graph.from_edges(
        np.concatenate(src),
        np.concatenate(dst),
        int(offsets[-1]),
        np.concatenate(weights) if weighted else None,
        offsets,
    )


def select(graph: Graph, members: Values) -> Selection:
    """Cut the batch of some graphs out of a larger batch, with no loop over graphs."""
    members = arrays.checked_indices(members, graph.num_graphs, "members")
    ends = graph.offsets[members], graph.offsets[1:][members]
    offsets, nodes, arcs, indptr, indices = kernels.cpu.cut_ranges(
        graph.indptr, graph.indices, *ends
    )
    weight = None if graph.weight is None else graph.weight[arcs]
    part = Graph._trusted(indptr, indices, len(nodes), weight, None, offsets)
    return Selection(part, nodes, arcs if graph.order is None else graph.order[arcs])


def unbatch(graph: Graph) -> list[Graph]:
    """The graphs of a batch, each with its edges in their given order."""
    graphs = []
    for member in range(graph.num_graphs):
        part, _, edges = select(graph, [member])
        order = np.argsort(np.argsort(edges))
        graphs.append(Graph(part.indptr, part.indices, part.num_src, part.weight, order))
    return graphs
