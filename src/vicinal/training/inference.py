"""Exact outputs for every item: from the whole graph, batch by batch, or layer by layer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import scratch
from vicinal.graph import Features, Inputs, arrays, full_blocks
from vicinal.graph.inputs import take_features
from vicinal.graph.sparse import dense, moved
from vicinal.nn import Network
from vicinal.tasks import task_for
from vicinal.tasks.levels import even_groups
from vicinal.training.plan import EXACT_BATCH, Plan
from vicinal.training.runtime import Machine
from vicinal.training.team import ALONE, Team


def _joined(work: Callable[[Any], Features], jobs: list[Any], team: Team) -> Tensor:
    def rows(job: Any) -> arrays.Array:
        return dense(work(job)).numpy(force=True)

    parts: Iterable[arrays.Array] = team.map(rows, jobs)
    return torch.from_numpy(scratch.joined(parts, share=2))


class Chunks:
    """A `Sweep` in chunks of about `most` nodes and arcs. Large results go to scratch files."""

    def __init__(self, inputs: Inputs, device: torch.device, most: int, team: Team = ALONE) -> None:
        self.inputs, self.device, self.most, self.team = inputs, device, most, team

    def _own(self, nodes: range, own: Iterable[Features]) -> list[Features]:
        rows = np.arange(nodes.start, nodes.stop)
        return [moved(take_features(each, rows), self.device) for each in own]

    def across(self, step: Callable[..., Features], x: Features) -> Tensor:
        inputs = self.inputs._replace(x=x)

        def chunk(nodes: range) -> Features:
            blocks = full_blocks(inputs.graph, np.arange(nodes.start, nodes.stop), 1)
            _, rows, edge_attr = inputs.around(blocks, self.device)
            return step(blocks.graphs[0], rows, edge_attr)

        return _joined(chunk, arrays.row_ranges(inputs.graph.indptr, self.most), self.team)

    def along(self, step: Callable[..., Features], *own: Features) -> Tensor:
        count = self.inputs.graph.num_nodes
        runs = [range(count)[start : start + self.most] for start in range(0, count, self.most)]
        return _joined(lambda nodes: step(*self._own(nodes, own)), runs, self.team)


@torch.no_grad()
def every_item(
    network: Network,
    prepared: Any,
    task: str,
    count: int,
    plan: Plan,
    machine: Machine,
    embed: bool,
) -> Tensor:
    """The outputs or embeddings of the first `count` items, on the host, in every process."""
    team, level = machine.team, task_for(task, network)
    if network.blocks and not level.divisible and (plan.obstacle or team.size > 1):
        # Any arc of a chunk may bring a node of its own.
        most = scratch.rows_at_once(plan.footprint.least(2, 2) + 128)
        most = min(most, -(-(prepared.graph.num_edges + prepared.graph.num_nodes) // team.size))
        return network.by_layers(Chunks(prepared, machine.device, most, team), prepared.x, embed)[
            :count
        ]
    forward = network.embedding_of if embed else network.outputs_of
    groups = even_groups(np.arange(count), EXACT_BATCH if level.divisible else max(count, 1))
    return _joined(lambda items: level.batch(prepared, items).run(forward), groups, team)
