"""Networks that give a row for each graph, from any encoder of nodes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Graph, Inputs, arrays, select, to_undirected
from vicinal.graph.arrays import Array, Values, beside
from vicinal.graph.coarsening import Level
from vicinal.graph.inputs import take
from vicinal.nn.network import Network, Preprocessed
from vicinal.nn.readouts import Readout


class GraphLevel(Preprocessed):
    """Any node encoder, a readout, and a head on the graph's vector."""

    def __init__(self, encoder: Network, readout: Readout, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.readout, self.head, self.width = encoder, readout, head, readout.width

    def prepare(self, inputs: Inputs) -> Any:
        return self.encoder.prepare(self.readout.prepare(inputs))

    def embedding_of(self, prepared: Any) -> Tensor:
        return self.readout(prepared.graph, self.encoder.outputs_of(prepared))

    def penalty(self) -> Tensor | float:
        return self.encoder.penalty()


def cluster_pool(x: Tensor, cluster: Array, count: int, reduce: Literal["max", "mean"]) -> Tensor:
    """The maximum or mean of the rows in each of `count` clusters."""
    members = Graph.from_edges(np.arange(len(cluster)), cluster, (len(cluster), count))
    return ops.aggregate(members, x, reduce)


def tree_pool(x: Tensor, order: Array, size: int, reduce: Literal["max", "mean"] = "max") -> Tensor:
    """Pool runs of `size` leaves of `tree_order`, leaving fake nodes out. A fake run gives 0."""
    real = beside(x, order >= 0).view(-1, size, 1)
    leaves = take(x, order.clip(min=0)).unflatten(0, (-1, size))
    if reduce == "mean":
        return leaves.where(real, 0).sum(dim=1) / real.sum(dim=1).clamp(min=1)
    return leaves.where(real, -torch.inf).amax(dim=1).where(real.any(dim=1), 0)


class Pyramid(NamedTuple):
    """The prepared finest level; then each coarser graph, and each finer node's place in it."""

    finest: Any
    graphs: tuple[Graph, ...]
    places: tuple[Array, ...]
    offsets: tuple[Array, ...]

    @property
    def graph(self) -> Graph:
        return self.graphs[-1]

    def select(self, members: Values) -> "Pyramid":
        rows = [arrays.take_rows(offsets, arrays.as_array(members)) for offsets in self.offsets]
        return Pyramid(
            self.finest.select(members),
            tuple(select(graph, members).graph for graph in self.graphs),
            tuple(places[nodes] for places, (_, nodes) in zip(self.places, rows, strict=True)),
            tuple(offsets for offsets, _ in rows),
        )


class Coarsened(Preprocessed):
    """Encoders on ever coarser graphs, with pooling between them. Rows are the coarsest nodes.

    On a coarse level, an edge's weight is also its one feature.
    """

    def __init__(
        self,
        encoders: Sequence[Network],
        coarsen: Callable[[Graph], Level],
        reduce: Literal["max", "mean"] = "max",
    ) -> None:
        super().__init__()
        self.encoders: Any = nn.ModuleList(encoders)
        self.coarsen, self.reduce = coarsen, reduce
        self.width, self.head = encoders[-1].width, nn.Identity()

    def prepare(self, inputs: Inputs) -> Pyramid:
        graph, graphs, places, offsets = to_undirected(inputs.graph), [], [], []
        for _ in self.encoders[1:]:
            cluster, coarse = self.coarsen(graph)
            places.append(cluster - coarse.offsets[arrays.owners(graph.offsets)])
            offsets.append(graph.offsets)
            graphs.append(_without_loops(graph := coarse))
        return Pyramid(
            self.encoders[0].prepare(inputs), tuple(graphs), tuple(places), tuple(offsets)
        )

    def embedding_of(self, prepared: Pyramid) -> Tensor:
        x = self.encoders[0].outputs_of(prepared.finest)
        for encoder, graph, places, offsets in zip(self.encoders[1:], *prepared[1:], strict=True):
            cluster = places + graph.offsets[arrays.owners(offsets)]
            x = cluster_pool(x, cluster, graph.num_nodes, self.reduce)
            x = encoder(graph, x, graph.tensor("weight", x.device, x.dtype)[:, None])
        return x


def _without_loops(graph: Graph) -> Graph:
    assert graph.weight is not None
    kept = graph.indices != graph.targets
    ends = graph.indices[kept], graph.targets[kept]
    return Graph.from_edges(*ends, graph.num_nodes, graph.weight[kept], graph.offsets)
