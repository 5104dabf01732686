"""The part of a graph that some nodes' outputs depend on, one block for each layer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from vicinal.graph import arrays
from vicinal.graph.arrays import Values
from vicinal.graph.batches import Selection
from vicinal.graph.graph import Graph
from vicinal.graph.transforms import looped_degree


@dataclass(frozen=True)
class Blocks:
    """A block for each layer, input side first. Call `net(blocks, x[blocks.input_nodes])`.

    `edges[k]` holds the rows of the whole graph's `edge_attr` that block `k` uses.
    """

    graphs: tuple[Graph, ...]
    edges: tuple[torch.Tensor, ...]
    input_nodes: torch.Tensor

    def __len__(self) -> int:
        return len(self.graphs)

    def __iter__(self) -> Iterator[Graph]:
        return iter(self.graphs)


def block(graph: Graph, targets: Values) -> Selection:
    """Every arc into `targets`. The block's sources are the targets, then their other neighbours."""
    targets = arrays.checked_indices(targets, graph.num_dst, "targets")
    indptr, arcs = arrays.take_rows(graph.indptr, targets)
    sources = graph.indices[arcs]
    nodes = np.concatenate([targets, np.setdiff1d(sources, targets)])
    local = np.empty(graph.num_src, np.int32)
    local[nodes] = np.arange(len(nodes))
    # A node that is listed twice has two rows, and each must see a self loop as its own.
    rows = arrays.owners(indptr)
    indices = np.where(sources == targets[rows], rows, local[sources])
    weight = None if graph.weight is None else graph.weight[arcs]
    part = Graph(indptr, indices, len(nodes), weight, parent_degree=looped_degree(graph)[nodes])
    return Selection(part, nodes, arcs if graph.order is None else graph.order[arcs])


def full_blocks(graph: Graph, seeds: Values, layers: int) -> Blocks:
    """Blocks with every neighbour, on which a network gives its whole-graph rows for `seeds`."""
    parts: list[Selection] = []
    nodes = arrays.as_array(seeds)
    for _ in range(layers):
        parts.insert(0, block(graph, nodes))
        nodes = parts[0].nodes
    edges = tuple(torch.tensor(part.edges, dtype=torch.long) for part in parts)
    return Blocks(tuple(part.graph for part in parts), edges, torch.tensor(nodes, dtype=torch.long))
