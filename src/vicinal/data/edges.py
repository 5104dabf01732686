"""From rows of edges to a graph."""

import logging
from typing import NamedTuple

import numpy as np

from vicinal.graph import Graph, merge_edges
from vicinal.graph.arrays import Array
from vicinal.graph.transforms import both_ways

log = logging.getLogger(__name__)


class Linked(NamedTuple):
    """A graph, and the input row that stands for each of its arcs."""

    graph: Graph
    rows: Array


def link(
    src: Array,
    dst: Array,
    num_nodes: int,
    *,
    directed: bool,
    weight: Array | None = None,
    kind: Array | None = None,
    offsets: Array | None = None,
    file: str | None = None,
) -> Linked:
    """Merge repeated rows, taking the mean of their weights. A merge in `file` is reported.

    Arcs come out sorted, so the graph does not depend on the order of the rows.
    """
    first, edge_of_row = merge_edges(src, dst, directed=directed, kind=kind)
    if file and len(first) < len(src):
        either = "" if directed else " (in either direction; --directed keeps directions apart)"
        mean = "" if weight is None else ", with the mean of their weights"
        log.warning(
            f"{file}: {len(src) - len(first):,} rows repeat an edge{either}. They are merged "
            f"into {len(first):,} edges{mean}."
        )
    src, dst, edge = src[first], dst[first], np.arange(len(first))
    if not directed:
        src, dst, edge = both_ways(np.minimum(src, dst), np.maximum(src, dst))
    order = np.argsort(dst, kind="stable")
    if weight is not None:
        weight = (np.bincount(edge_of_row, weight) / np.bincount(edge_of_row))[edge[order]]
    graph = Graph.from_edges(src[order], dst[order], num_nodes, weight, offsets)
    return Linked(graph, first[edge[order]])
