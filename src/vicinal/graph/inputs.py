"""A graph together with its features."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch

from vicinal import kernels, scratch
from vicinal.graph import arrays, batches
from vicinal.graph.arrays import Values
from vicinal.graph.blocks import Blocks
from vicinal.graph.graph import Graph
from vicinal.graph.sparse import Features, moved

_LEAST_GATHERED = 1 << 18


class Batchable(Protocol):
    """Whatever a network has prepared from a batch of graphs, from which smaller ones are cut."""

    def select(self, members: Values) -> Self: ...


class Inputs(NamedTuple):
    """The arguments of a network: `net(*inputs)`."""

    graph: Graph
    x: Features
    edge_attr: torch.Tensor | None = None

    def select(self, members: Values) -> "Inputs":
        """The batch of some of this batch's graphs."""
        return self.part(batches.select(self.graph, members))

    def part(self, selection: batches.Selection) -> "Inputs":
        graph, nodes, edges = selection
        edge_attr = None if self.edge_attr is None else take(self.edge_attr, edges)
        return Inputs(graph, take_features(self.x, nodes), edge_attr)

    def around(self, blocks: Blocks, device: torch.device) -> tuple[Blocks, Features, Any]:
        """A network's arguments for some blocks. Only the rows that they use go to the device."""
        x = moved(take_features(self.x, blocks.input_nodes), device)
        if self.edge_attr is None:
            return blocks, x, None
        edge_attr = moved(take(self.edge_attr, torch.cat(blocks.edges)), device)
        rows = np.split(np.arange(len(edge_attr)), np.cumsum(list(map(len, blocks.arcs)))[:-1])
        return replace(blocks, arcs=tuple(rows), order=None), x, edge_attr

    def apart_from(self, nodes: Values) -> "Inputs":
        """The same nodes, without the arcs that start or end at these ones."""
        graph, kept = self.graph, np.ones(self.graph.num_nodes, bool)
        kept[arrays.as_array(nodes)] = False

        def part(rows: range) -> tuple[arrays.Array, ...]:
            indptr = graph.indptr[rows.start : rows.stop + 1]
            at_target = kept[rows.start : rows.stop].repeat(np.diff(indptr))
            arcs = indptr[0] + np.flatnonzero(
                at_target & kept[graph.indices[indptr[0] : indptr[-1]]]
            )
            weight = np.empty(0) if graph.weight is None else graph.weight[arcs]
            edges = arcs[:0] if self.edge_attr is None else arcs
            edges = edges if graph.order is None else graph.order[edges]
            return np.searchsorted(arcs, indptr), graph.indices[arcs], weight, edges

        runs = arrays.row_ranges(graph.indptr, scratch.rows_at_once(48))
        indptr, indices, weight, edges = scratch.joined_csr(map(part, runs))
        weights = None if graph.weight is None else weight
        rest = Graph._trusted(indptr, indices, graph.num_src, weights, None, graph.offsets)
        return Inputs(rest, self.x, None if self.edge_attr is None else take(self.edge_attr, edges))

    def to(self, *args: Any) -> "Inputs":
        edge_attr = None if self.edge_attr is None else self.edge_attr.to(*args)
        return Inputs(self.graph, self.x.to(*args), edge_attr)


def take(values: torch.Tensor, rows: Values) -> torch.Tensor:
    """`values[rows]`, for row numbers held in an array."""
    index = rows if isinstance(rows, torch.Tensor) else torch.from_numpy(np.array(rows))
    return values.index_select(0, moved(index, values.device))


def take_features(x: Features, rows: Values) -> Features:
    """`x[rows]`. Many constant rows are gathered by a kernel, into a buffer that is reused."""
    if not isinstance(x, torch.Tensor):
        return x[rows]
    index = arrays.as_array(rows)
    plain = x.is_cpu and x.dtype is torch.float32 and x.is_contiguous() and not x.requires_grad
    if plain and x.dim() == 2 and len(index) * x.shape[1] >= _LEAST_GATHERED:
        index = arrays.checked_indices(index, len(x), "rows")
        return torch.from_numpy(kernels.cpu.gather_rows(x.numpy(), index))
    return take(x, rows)
