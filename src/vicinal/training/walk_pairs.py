"""GraphSAGE's unsupervised loss."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Graph, Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.nn import Network
from vicinal.sampling import random_walks
from vicinal.training.loop import Validation

_WALK_LENGTH, _NEGATIVES, _DEGREE_POWER = 5, 20, 0.75


def pair_loss(z: Tensor, pairs: Graph, negatives: Array) -> Tensor:
    """The mean over arcs `v -> u` of `-log s(z_u . z_v) - sum_q log s(-z_u . z_q)`."""
    near = F.logsigmoid(ops.edge_dot(pairs, z, z)).sum()
    far = F.logsigmoid(-ops.linear(z, take(z, negatives))).sum(dim=1)
    return -(near + far @ pairs.tensor("degree", z.device, z.dtype)) / max(pairs.num_edges, 1)


class WalkPairs:
    """An epoch pairs each node with the others on one new walk from it, and draws new negatives.

    Validation uses one fixed draw, on the same graph.
    """

    def __init__(self, inputs: Inputs, seed: int) -> None:
        if not (inputs.graph.indices != inputs.graph.targets).any():
            raise InputError("Learning without a target needs edges. Pass --edges, or --target.")
        chance = np.diff(inputs.graph.indptr) ** _DEGREE_POWER
        self.inputs, self.chance = inputs, chance / chance.sum()
        # More negatives than in training, so that a few nodes do not decide the best epoch.
        rng = np.random.default_rng([seed, 1])
        self.watched = self._pairs(rng), [self._negatives(rng) for _ in range(5)]

    def _pairs(self, rng: np.random.Generator) -> Graph:
        graph = self.inputs.graph
        starts = np.arange(graph.num_nodes)
        visited = random_walks(graph, starts, _WALK_LENGTH, rng).ravel()
        starts = starts.repeat(_WALK_LENGTH)
        return Graph.from_edges(
            visited[visited != starts], starts[visited != starts], graph.num_nodes
        )

    def _negatives(self, rng: np.random.Generator) -> Array:
        return rng.choice(len(self.chance), _NEGATIVES, p=self.chance)

    def losses(self, net: Network, rng: np.random.Generator) -> Iterator[Tensor]:
        yield pair_loss(net(*self.inputs), self._pairs(rng), self._negatives(rng))

    def validate(self, net: Network) -> Validation:
        z, (pairs, draws) = net(*self.inputs), self.watched
        loss = float(torch.stack([pair_loss(z, pairs, negatives) for negatives in draws]).mean())
        return Validation(loss, -loss)
