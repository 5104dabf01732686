"""What a task needs from a model."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph, Inputs
from vicinal.graph.arrays import Values
from vicinal.graph.inputs import Batchable, take_features
from vicinal.graph.sparse import as_features
from vicinal.nn.base import mlp


class Sweep(Protocol):
    """Applies one step to every node of a graph, a chunk of nodes at a time."""

    def across(self, step: Callable[..., Features], x: Features) -> Tensor:
        """`step(block, x, edge_attr)`, with the rows of `x` for the block's sources."""

    def along(self, step: Callable[..., Features], *own: Features) -> Tensor:
        """`step(*own)`, which does not need the graph."""


class Network(nn.Module):
    """`forward` gives the outputs, and `embed` the `width` columns that they are made from.

    Both take `(graph, x, edge_attr=None)`, and give a row for each node or for each graph.
    """

    width: int
    itemwise = False
    """Whether what `prepare` makes has an independent entry for each node, to `select` from."""
    blocks = 0
    """How many blocks it takes in place of a graph; 0 if it cannot. It then has `by_layers` too."""

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        """The outputs or embeddings of evaluation mode, finishing each layer before the next."""
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """A term for the training loss from the latest forward pass, beside the task's own."""
        return 0.0

    def readings(self) -> dict[str, Any]:
        """What the latest pass in evaluation mode shows about the data, for `metrics.json`."""
        return {}

    def prepare(self, inputs: Inputs) -> Batchable:
        """The work that has no parameters. Training does it once, for the whole data set."""
        return inputs

    def outputs_of(self, prepared: Any) -> Tensor:
        return self(*prepared)

    def embedding_of(self, prepared: Any) -> Tensor:
        return self.embed(*prepared)


def whole(network: Network, graph: Graph | Blocks) -> Graph:
    if not isinstance(graph, Graph):
        raise InputError(f"{type(network).__name__} takes a whole graph or a batch, not blocks.")
    return graph


class Preprocessed(Network):
    """A network that works on what `prepare` makes: `head` of `embedding_of` that."""

    head: nn.Module

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.head(self.embed(graph, x, edge_attr))

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.embedding_of(
            self.prepare(Inputs(whole(self, graph), as_features(x), edge_attr))
        )

    def outputs_of(self, prepared: Any) -> Tensor:
        return self.head(self.embedding_of(prepared))

    def embedding_of(self, prepared: Any) -> Tensor:
        raise NotImplementedError


class ItemRows(NamedTuple):
    """What an itemwise network prepares: a row for each item."""

    x: Features

    def select(self, members: Values) -> "ItemRows":
        return ItemRows(take_features(self.x, members))


def output_layer(width: int, out_width: int | None, dropout: float = 0.0) -> nn.Module:
    """A linear head or, for an encoder, none."""
    return nn.Identity() if out_width is None else mlp([width, out_width], dropout)
