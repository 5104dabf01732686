"""The losses of the link task, and its test."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal import ops, scratch
from vicinal.graph import Graph, KnownLinks, Links
from vicinal.graph.arrays import Array
from vicinal.sampling import NegativeSampler
from vicinal.tasks import ranking
from vicinal.tasks.metrics import Metrics
from vicinal.tasks.scorers import Scorer

MOST_SCORED, MOST_RANKED = 50_000, 5_000


def logistic_loss(linked: Tensor, unlinked: Tensor) -> Tensor:
    """Half the mean cross-entropy of the links' logits, and half that of the other pairs'."""
    return sum(F.softplus(s).sum() / (2 * max(len(s), 1)) for s in (-linked, unlinked))  # type: ignore[return-value]


def reconstruction_loss(z: Tensor, graph: Graph) -> Tensor:
    """GAE's weighted cross-entropy over all pairs, with `A + I` as the targets, in blocks of rows.

    The graph has no loops and no repeated arcs.
    """
    count, arcs = len(z), graph.num_edges
    ones = torch.cat([ops.edge_dot(graph, z, z)[:, 0], z.square().sum(dim=1)])
    total, slope = z.new_zeros(()), torch.empty_like(z)
    with torch.no_grad():
        for run in scratch.pieces(count, 16 * count):
            scores = ops.linear(z[run], z)
            total += F.softplus(scores).sum()
            slope[run] = 2 * scores.sigmoid_() @ z
    # Worth `total`, with the gradient that the blocks gave.
    every = total + ((z - z.detach()) * slope).sum()
    zeros = every - F.softplus(ones).sum()
    return F.softplus(-ones).sum() / (2 * max(arcs, 1)) + zeros / (2 * (count**2 - arcs))


def margin_loss(linked: Tensor, others: Tensor, counted: Tensor, margin: float) -> Tensor:
    """The mean over links, and over the `counted` of their `others`, of `max(0, other - own + margin)`."""
    excess = (others + (margin - linked)[:, None]).relu_() * counted
    return (excess.sum(dim=1) / counted.sum(dim=1).clamp(min=1)).mean()


@dataclass(frozen=True)
class LinkTest:
    """Held-out links, in random order, beside as many pairs that are no links of any part."""

    linked: Links
    unlinked: Links
    known: KnownLinks
    types: Array

    @classmethod
    def of(
        cls, parts: list[Links], every: Links, directed: bool, types: Array, seed: int
    ) -> list["LinkTest"]:
        rng, known = np.random.default_rng([seed, 2]), KnownLinks(every, directed)
        sampler, tests = NegativeSampler(known, types), []
        for links in parts:
            links = links[rng.permutation(len(links))[:MOST_SCORED]]
            # Files often list the lower id first, which says nothing.
            alike = (types[links.src] == types[links.dst]) & (not directed)
            links = links.turned(alike & (rng.random(len(links)) < 0.5))
            tests.append(cls(links, sampler.distinct(links, rng), known, types))
        return tests

    def ranks(self, scorer: Scorer, most: int = MOST_RANKED) -> Metrics:
        return ranking.ranking_metrics(scorer, self.linked[:most], self.known, self.types)

    def metrics(self, scorer: Scorer) -> Metrics:
        if not len(self.linked):
            return {}
        scores = scorer.pairs(self.linked), scorer.pairs(self.unlinked)
        return ranking.separation(*scores) | self.ranks(scorer)
