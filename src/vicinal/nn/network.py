"""What a task needs from a model."""

from typing import Any

from torch import Tensor, nn

from vicinal.graph import Blocks, Features, Graph, Inputs
from vicinal.graph.inputs import Batchable


class Network(nn.Module):
    """`forward` gives the outputs, and `embed` the `width` columns that they are made from.

    Both take `(graph, x, edge_attr=None)`, and give a row for each node or for each graph.
    """

    width: int

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def penalty(self) -> Tensor | float:
        """A term for the training loss from the latest forward pass, beside the task's own."""
        return 0.0

    def prepare(self, inputs: Inputs) -> Batchable:
        """The work that has no parameters. Training does it once, for the whole data set."""
        return inputs

    def outputs_of(self, prepared: Any) -> Tensor:
        return self(*prepared)

    def embedding_of(self, prepared: Any) -> Tensor:
        return self.embed(*prepared)
