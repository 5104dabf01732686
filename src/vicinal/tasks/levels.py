"""What a batch is when the items are nodes, and when they are graphs.

Edges are items as the first nodes of the graph that `edge_to_node` makes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Network


class Batch(NamedTuple):
    """Prepared inputs, the items they are for, and those items' rows of the output (None: all)."""

    inputs: Any
    items: Array
    rows: Array | None = None

    def run(self, forward: Callable[[Any], Tensor]) -> Tensor:
        outputs = forward(self.inputs)
        return outputs if self.rows is None else take(outputs, self.rows)


class Task:
    divisible: bool
    """Whether the batch of a few items costs less than that of all."""

    def batch(self, prepared: Any, items: Array) -> Batch:
        raise NotImplementedError


class NodeTask(Task):
    divisible = False

    def batch(self, prepared: Any, items: Array) -> Batch:
        return Batch(prepared, items, items)


class GraphTask(Task):
    divisible = True

    def batch(self, prepared: Any, items: Array) -> Batch:
        return Batch(prepared.select(items), items)


def even_groups(items: Array, size: int) -> list[Array]:
    """Equal sizes, since a last batch of one or two items would upset batch normalisation."""
    return np.array_split(items, max(1, -(-len(items) // size)))


TASKS: dict[str, Task] = {
    "node": NodeTask(),
    "graph": GraphTask(),
    "edge": NodeTask(),
    "link": NodeTask(),
}


def task_for(name: str, network: Network) -> Task:
    """Nodes that a network treats independently are batched as graphs are."""
    return TASKS["graph" if network.itemwise else name]
