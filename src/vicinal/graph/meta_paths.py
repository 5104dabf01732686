"""The graph of the nodes that a sequence of relations leads to."""

from collections.abc import Sequence

import numpy as np

from vicinal import memory
from vicinal.errors import InputError
from vicinal.graph.arrays import Array
from vicinal.graph.graph import Graph

Path = Sequence[Sequence[int]]
"""For each step, from sender to receiver, the relations that it may take."""

_ARC_BYTES = 160
"""What attention with eight heads keeps for an arc, with its gradients."""


def _steps(graph: Graph, kinds: Array, path: Path) -> list[tuple[Array, Array]]:
    kinds = kinds if graph.order is None else kinds[graph.order]
    return [
        (graph.indices[own], graph.targets[own]) for own in (np.isin(kinds, step) for step in path)
    ]


def reach(graph: Graph, kinds: Array, path: Path) -> float:
    """An upper bound on the arcs of `along`, found without making them."""
    steps, walks = _steps(graph, kinds, path), np.ones(graph.num_nodes)
    starts = len(np.unique(steps[0][0]))
    for src, dst in steps:
        walks = np.minimum(np.bincount(dst, walks[src], graph.num_nodes), starts)
    return float(walks.sum())


def along(graph: Graph, kinds: Array, path: Path) -> Graph:
    """One arc `j -> i` wherever the path leads from `j` to `i`. `kinds` has each arc's relation."""
    import scipy.sparse as sp

    if (need := _ARC_BYTES * (count := reach(graph, kinds, path))) > memory.room():
        raise InputError(
            f"A meta-path joins up to {count:,.0f} pairs of nodes, which needs about "
            f"{memory.spelt(need)}. Choose others with --set metapaths=..., or use rgcn."
        )
    shape = graph.num_nodes, graph.num_nodes
    matrix = sp.eye_array(graph.num_nodes, dtype=bool, format="csr")
    for src, dst in _steps(graph, kinds, path):
        matrix = sp.csr_array((np.ones(len(src), bool), (dst, src)), shape) @ matrix
    matrix.sort_indices()
    return Graph(matrix.indptr, matrix.indices, graph.num_nodes, offsets=graph.offsets)
