"""Choose between the whole graph and sampled mini-batches."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import torch

from vicinal import memory
from vicinal.errors import InputError
from vicinal.graph import Graph, Inputs
from vicinal.graph.sparse import stored_values
from vicinal.nn import Network
from vicinal.training.footprint import Footprint, footprint
from vicinal.training.runtime import Machine
from vicinal.training.schedule import Schedule

GRAPH_BATCH, NODE_BATCH, EXACT_BATCH = 32, 1024, 256
MOST_WHOLE_NODES, MOST_WHOLE_ARCS = 1_000_000, 30_000_000
"""Past these, one step for each pass over the graph is too slow, even if there is room for it."""
_LEAST_NODE_BATCH = 16


@dataclass(frozen=True)
class Plan:
    """What a network needs for a graph, and whether there is room.

    Attributes:
        obstacle: Why the whole graph is not taken at once; empty if it is.
    """

    footprint: Footprint
    need: float
    room: int
    obstacle: str = ""

    @classmethod
    def of(cls, name: str, network: Network, inputs: Inputs, task: str, machine: Machine) -> "Plan":
        """Refuses a graph that is surely too large for a network that cannot take it in parts."""
        device = machine.device
        room = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else memory.room()
        room = min(machine.team.gather(lambda: room))
        if task == "graph":
            return cls(Footprint(0, 0), 0, room)
        size = inputs.graph.num_nodes, inputs.graph.num_edges
        own = footprint(network, inputs, device)
        plan = cls(own, own.likely(*size), room)
        short = f"needs about {memory.spelt(plan.need)}, and there is room for {memory.spelt(room)}"
        if not network.blocks:
            # Prediction keeps nothing for a backward pass.
            if own.least(*size) / (1 if network.training else 8) > room:
                raise InputError(
                    f"{name} takes the whole graph at once, which {short}. Use a method that can "
                    "be sampled, such as sage, gcn or gat."
                )
            return plan
        if plan.need > room:
            return replace(plan, obstacle=f"the whole graph {short}")
        if size[0] > MOST_WHOLE_NODES or size[1] > MOST_WHOLE_ARCS:
            return replace(plan, obstacle="a graph this large trains faster so")
        return plan

    def placed(self, inputs: Inputs, device: torch.device) -> Inputs:
        """Features stay on the device if they fit; otherwise each batch brings its own."""
        x = stored_values(inputs.x)
        size = x.nbytes + (0 if inputs.edge_attr is None else inputs.edge_attr.nbytes)
        return inputs if self.obstacle and size > self.room / 2 else inputs.to(device)

    def node_batch(self, graph: Graph, fanouts: list[int]) -> int:
        """The usual batch size, halved until two batches' neighbourhoods should fit."""
        # A neighbour has more neighbours than the average node has.
        degree, size = 2 * graph.num_edges / graph.num_nodes, NODE_BATCH
        while size > _LEAST_NODE_BATCH:
            nodes, need = float(size), 0.0
            for fanout in fanouts:
                arcs = min(nodes * (degree if fanout < 0 else min(fanout, degree)), graph.num_edges)
                nodes = min(nodes + arcs, graph.num_nodes)
                need += self.footprint.likely(nodes, arcs) / len(fanouts)
            if need <= self.room:
                break
            size //= 2
        return size


def for_many_steps(schedule: Schedule, steps: int, chosen: Collection[str]) -> Schedule:
    """Defaults suit one step in an epoch. With more, fewer epochs and a lower rate do."""
    suited = {
        "epochs": min(schedule.epochs, max(20, math.ceil(schedule.epochs / math.sqrt(steps)))),
        "patience": min(schedule.patience, max(4, math.ceil(schedule.patience / steps))),
        "lr": schedule.lr / math.sqrt(min(steps, 10)),
    }
    return schedule.of(vars(schedule) | {k: v for k, v in suited.items() if k not in chosen})
