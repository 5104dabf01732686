"""The part of a graph that some nodes' outputs depend on, one block for each layer."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import arrays
from vicinal.graph.arrays import Array, Values
from vicinal.graph.batches import Selection
from vicinal.graph.graph import Drawn, Graph, Parent
from vicinal.graph.transforms import looped_degree, loops_of


class Cut(NamedTuple):
    """A block, with its sources and the CSR positions of its arcs in the whole graph."""

    graph: Graph
    nodes: Array
    arcs: Array


@dataclass(frozen=True)
class Blocks:
    """A block for each layer, input side first. Call `net(blocks, x[blocks.input_nodes])`."""

    graphs: tuple[Graph, ...]
    arcs: tuple[Array, ...]
    input_nodes: torch.Tensor
    order: Array | None = None

    @cached_property
    def edges(self) -> tuple[torch.Tensor, ...]:
        """For each block, the rows of the whole graph's `edge_attr` that it uses."""
        rows = (own if self.order is None else self.order[own] for own in self.arcs)
        return tuple(torch.from_numpy(own).long() for own in rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self.graphs, tuple(own.numpy() for own in self.edges), self.input_nodes)

    def __len__(self) -> int:
        return len(self.graphs)

    def __iter__(self) -> Iterator[Graph]:
        return iter(self.graphs)


def renumbered(
    graph: Graph, indices: Array, targets: Array, rows: Array, arcs: Array
) -> tuple[Array, Array]:
    """The targets followed by the other nodes in `indices[arcs]`, and those arcs' new sources."""
    own = graph.derived(renumbered, threading.local)
    if not hasattr(own, "table"):
        own.table = np.zeros(graph.num_src, np.int32)
    return kernels.cpu.renumber(indices, targets, rows, arcs, own.table)


def cut(
    graph: Graph,
    targets: Array,
    rows: Array,
    arcs: Array,
    factors: Array | None = None,
    loop_factors: Array | None = None,
) -> Cut:
    """The block of some of the arcs into checked `targets`, with `rows` as its row pointers.

    `factors` are the importance corrections of sampled arcs, and `loop_factors` those of the
    targets' self loops, if these were sampled too.
    """
    nodes, sources = renumbered(graph, graph.indices, targets, rows, arcs)
    weight, drawn = None if graph.weight is None else graph.weight.take(arcs), None
    if factors is not None:
        if weight is not None:
            loop_factors = loops_of(graph).weight[targets] * (
                1 if loop_factors is None else loop_factors
            )
        drawn, weight = Drawn(weight, loop_factors), factors if weight is None else factors * weight
    parent = Parent(looped_degree(graph), nodes)
    part = Graph._trusted(rows, sources, len(nodes), weight, None, None, parent, drawn)
    return Cut(part, nodes, arcs)


def checked_targets(graph: Graph, targets: Values) -> Array:
    if graph.num_src != graph.num_dst:
        raise InputError("Blocks are cut from a whole graph, not from another block.")
    return arrays.checked_indices(targets, graph.num_dst, "seeds")


def full_cut(graph: Graph, targets: Values) -> Cut:
    """Every arc into `targets`. The block's sources are the targets, then their other neighbours."""
    targets = checked_targets(graph, targets)
    return cut(graph, targets, *arrays.take_rows(graph.indptr, targets))


def block(graph: Graph, targets: Values) -> Selection:
    """`full_cut`, with the rows of `edge_attr` that it uses."""
    part, nodes, arcs = full_cut(graph, targets)
    return Selection(part, nodes, arcs if graph.order is None else graph.order[arcs])


def expand(graph: Graph, seeds: Values, layers: int, make: Callable[[int, Array], Cut]) -> Blocks:
    """Work outwards from the seeds. `make` takes the hop's number, from 0, and its targets."""
    parts: list[Cut] = []
    nodes = arrays.as_array(seeds)
    for hop in range(layers):
        parts.insert(0, make(hop, nodes))
        nodes = parts[0].nodes
    graphs, arcs = tuple(part.graph for part in parts), tuple(part.arcs for part in parts)
    return Blocks(graphs, arcs, torch.tensor(nodes, dtype=torch.long), graph.order)


def after_aggregation(blocks: Blocks) -> Blocks:
    """Put a block first on which GCN changes nothing, for features that are aggregated already."""
    count = len(blocks.input_nodes)
    indptr, indices = np.zeros(count + 1, np.int64), np.empty(0, np.int32)
    same = Graph._trusted(indptr, indices, count, parent=Parent(np.ones(count)))
    return Blocks(
        (same, *blocks.graphs), (np.arange(0), *blocks.arcs), blocks.input_nodes, blocks.order
    )


def full_blocks(graph: Graph, seeds: Values, layers: int) -> Blocks:
    """Blocks with every neighbour, on which a network gives its whole-graph rows for `seeds`."""
    return expand(graph, seeds, layers, lambda hop, targets: full_cut(graph, targets))
