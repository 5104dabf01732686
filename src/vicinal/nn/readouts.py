"""From a row for each node to a row for each graph."""

from collections.abc import Sequence

from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph
from vicinal.nn.base import Dropout, Linear
from vicinal.nn.network import Network
from vicinal.ops.aggregation import Reduce


class Readout(nn.Module):
    """`forward(graph, x)` gives `width` columns for each graph of a batch."""

    width: int


class Pool(Readout):
    """The sum, mean or maximum of a graph's rows; 0 for a graph with no nodes."""

    def __init__(self, width: int, reduce: Reduce = "sum") -> None:
        super().__init__()
        self.width, self.reduce = width, reduce

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return ops.segment_reduce(graph, x, self.reduce)


def mlp(widths: Sequence[int], dropout: float = 0.0) -> nn.Sequential:
    """Linear layers through these widths, with ReLU between them and dropout before the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in zip(widths[:-2], widths[1:-1], strict=True):
        layers += [Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, Dropout(dropout), Linear(widths[-2], widths[-1]))


class GraphLevel(Network):
    """Any node encoder, a readout, and a head on the graph's vector."""

    def __init__(self, encoder: Network, readout: Readout, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.readout, self.head, self.width = encoder, readout, head, readout.width

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        if not isinstance(graph, Graph):
            raise InputError("A graph-level model takes a graph or a batch, not blocks.")
        return self.readout(graph, self.encoder(graph, x, edge_attr))

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.head(self.embed(graph, x, edge_attr))

    def penalty(self) -> Tensor | float:
        return self.encoder.penalty()
