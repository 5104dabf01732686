"""A graph together with its features."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch

from vicinal.graph import batches
from vicinal.graph.arrays import Values
from vicinal.graph.graph import Graph
from vicinal.graph.sparse import Features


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
        x = take(self.x, nodes) if isinstance(self.x, torch.Tensor) else self.x[nodes]
        edge_attr = None if self.edge_attr is None else take(self.edge_attr, edges)
        return Inputs(graph, x, edge_attr)

    def to(self, *args: Any) -> "Inputs":
        edge_attr = None if self.edge_attr is None else self.edge_attr.to(*args)
        return Inputs(self.graph, self.x.to(*args), edge_attr)


def take(values: torch.Tensor, rows: Values) -> torch.Tensor:
    """`values[rows]`, for row numbers held in an array."""
    index = rows if isinstance(rows, torch.Tensor) else torch.from_numpy(np.array(rows))
    return values.index_select(0, index.to(values.device))
