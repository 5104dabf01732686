"""What a batch is when the items are nodes, and when they are graphs.

Edges are items as the first nodes of the graph that `edge_to_node` makes.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Network

_PREDICTION_BATCH = 256


class Batch(NamedTuple):
    """Prepared inputs, the items they are for, and those items' rows of the output (None: all)."""

    inputs: Any
    items: Array
    rows: Array | None = None

    def run(self, forward: Callable[[Any], Tensor]) -> Tensor:
        outputs = forward(self.inputs)
        return outputs if self.rows is None else take(outputs, self.rows)


class Task:
    def batches(self, prepared: Any, items: Array, size: int) -> Iterator[Batch]:
        """Batches that cover these items in order."""
        raise NotImplementedError

    def fixed_batches(self, prepared: Any, items: Array) -> Iterator[Batch]:
        return self.batches(prepared, items, _PREDICTION_BATCH)

    @torch.no_grad()
    def run(self, forward: Callable[[Any], Tensor], prepared: Any, items: Array) -> Tensor:
        """A row for each item."""
        return torch.cat([batch.run(forward) for batch in self.fixed_batches(prepared, items)])


class NodeTask(Task):
    def batches(self, prepared: Any, items: Array, size: int) -> Iterator[Batch]:
        yield Batch(prepared, items, items)


class GraphTask(Task):
    def batches(self, prepared: Any, items: Array, size: int) -> Iterator[Batch]:
        # Equal sizes, since a last batch of one or two graphs would upset batch normalisation.
        for members in np.array_split(items, max(1, -(-len(items) // size))):
            yield Batch(prepared.select(members), members)


TASKS: dict[str, Task] = {"node": NodeTask(), "graph": GraphTask(), "edge": NodeTask()}


def task_for(name: str, network: Network) -> Task:
    """Nodes that a network treats independently are batched as graphs are."""
    return TASKS["graph" if network.itemwise else name]
