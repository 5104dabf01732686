"""GraphSAGE's unsupervised loss."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.graph.transforms import loops_of
from vicinal.nn import Network
from vicinal.sampling import random_walks
from vicinal.sampling.base import key_from
from vicinal.tasks.levels import even_groups
from vicinal.training.history import Validation
from vicinal.training.loop import Loss
from vicinal.training.samplers import Sampler
from vicinal.training.team import ALONE, Team

_WALK_LENGTH, _NEGATIVES, _DEGREE_POWER = 5, 20, 0.75
_MOST_STARTS = 50_000


def pair_loss(z: Tensor, pairs: Graph, negatives: Array) -> Tensor:
    """The mean over arcs `v -> u` of `-log s(z_u . z_v) - sum_q log s(-z_u . z_q)`."""
    near = F.logsigmoid(ops.edge_dot(pairs, z, z)).sum()
    far = F.logsigmoid(-ops.linear(z, take(z, negatives))).sum(dim=1)
    return -(near + far @ pairs.tensor("degree", z.device, z.dtype)) / max(pairs.num_edges, 1)


class WalkPairs:
    """An epoch pairs each node with the others on one new walk from it, and draws new negatives.

    Validation uses one fixed draw, on the same graph. With mini-batches, an epoch starts from at
    most `_MOST_STARTS` nodes, and validation from a tenth as many.
    """

    def __init__(self, graph: Graph, sampler: Sampler, seed: int, team: Team = ALONE) -> None:
        if loops_of(graph).found.sum() == graph.num_edges:
            raise InputError("Learning without a target needs edges. Pass --edges, or --target.")
        self.graph, self.sampler, self.seed, self.team = graph, sampler, seed, team
        reach = np.cumsum(np.diff(graph.indptr) ** _DEGREE_POWER)
        self.reach = reach / reach[-1]

    def _starts(self, rng: np.random.Generator, most: int) -> list[Array]:
        count = self.graph.num_nodes
        if not self.sampler.size:
            return [np.arange(count)]
        size = max(1, self.sampler.size // (1 + _WALK_LENGTH))
        return even_groups(rng.choice(count, min(count, most), replace=False), size)

    def _loss(self, net: Network, starts: Array, rng: np.random.Generator, draws: int) -> Loss:
        # Every process takes the same numbers from `rng`, whatever its share.
        starts, key = self.team.share(starts), key_from(rng)
        negatives = self.reach.searchsorted(rng.random(draws * _NEGATIVES), side="right")
        visited = random_walks(self.graph, starts, _WALK_LENGTH, key).ravel()
        starts = starts.repeat(_WALK_LENGTH)
        ends = visited[visited != starts], starts[visited != starts]
        nodes, rows = np.unique(np.concatenate([*ends, negatives]), return_inverse=True)
        src, dst, drawn = np.split(rows, [len(ends[0]), 2 * len(ends[0])])
        z, pairs = (
            self.sampler.draw(nodes, key).run(net.outputs_of),
            Graph.from_edges(src, dst, len(nodes)),
        )
        losses = [pair_loss(z, pairs, own) for own in np.split(drawn, draws)]
        return torch.stack(losses).mean(), pairs.num_edges

    def losses(self, net: Network, rng: np.random.Generator, done: float) -> Iterator[Loss]:
        for starts in self._starts(rng, _MOST_STARTS):
            yield self._loss(net, starts, rng, 1)

    def validate(self, net: Network) -> Validation:
        rng = np.random.default_rng([self.seed, 1])
        # More negatives than in training, so that a few nodes do not decide the best epoch.
        own = [self._loss(net, starts, rng, 5) for starts in self._starts(rng, _MOST_STARTS // 10)]
        sums = np.sum(
            [(0 if mean is None else float(mean) * terms, terms) for mean, terms in own], axis=0
        )
        total, terms = np.sum(self.team.gather(lambda: sums), axis=0)
        return Validation(float(total / max(terms, 1)), -float(total / max(terms, 1)))
