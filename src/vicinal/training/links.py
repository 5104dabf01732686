"""Learning to tell links from other pairs."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Graph, KnownLinks, Links
from vicinal.graph.arrays import Array, beside
from vicinal.graph.inputs import take
from vicinal.nn import Linked
from vicinal.sampling import NegativeSampler
from vicinal.tasks import metrics
from vicinal.tasks.levels import even_groups
from vicinal.tasks.links import LinkTest, logistic_loss, margin_loss, reconstruction_loss
from vicinal.tasks.scorers import Embedded
from vicinal.training.history import Validation
from vicinal.training.loop import Loss
from vicinal.training.samplers import Sampler
from vicinal.training.schedule import LinkSchedule
from vicinal.training.team import ALONE, Team

MOST_STEPS = 200
"""In an epoch. A graph with more links than so many batches hold shows another draw in each."""
_MOST_LINKS_IN_STEP, _MOST_MARGINS_IN_STEP, _WATCHED_RANKS = 1_000_000, 2_000_000, 1000


class LinkObjective:
    """It knows the training links alone, so a negative may by chance be a held-out link.

    Sparing those would tell the network which they are. `embeddings` gives every node's exactly.
    """

    def __init__(
        self,
        links: Links,
        test: LinkTest,
        schedule: LinkSchedule,
        sampler: Sampler,
        embeddings: Callable[[], Tensor],
        seed: int,
        team: Team = ALONE,
    ) -> None:
        self.links, self.test, self.schedule, self.sampler = links, test, schedule, sampler
        self.embeddings, self.seed, self.team = embeddings, seed, team
        self.negatives = NegativeSampler(KnownLinks(links, test.known.directed), test.types)
        most = _MOST_LINKS_IN_STEP
        if schedule.loss == "margin":
            most = _MOST_MARGINS_IN_STEP // schedule.shared_negatives
        # A link and its negative bring three nodes.
        self.size = max(1, sampler.size // 3) if sampler.random else schedule.batch_size or most
        self.steps = min(MOST_STEPS, -(-len(links) // self.size))
        if schedule.loss == "exact" and (
            sampler.random or test.known.directed or schedule.decoder != "dot"
        ):
            raise InputError(
                "The exact loss needs the full batch, undirected edges and the dot decoder."
            )

    @cached_property
    def _graph(self) -> Graph:
        return Links.joined([self.links, self.links.turned()]).graph

    @cached_property
    def _hard(self) -> Graph:
        return self.negatives.hard(
            self._graph, self.schedule.hard_from, self.schedule.hard_to, self.seed
        )

    def losses(self, net: Linked, rng: np.random.Generator, done: float) -> Iterator[Loss]:
        count = len(self.links)
        if count <= self.size and self.team.size == 1:
            # The same links in every step keep their sorted form.
            yield self._loss(net, self.links, rng, done), count
            return
        rows = rng.choice(count, min(count, self.steps * self.size), replace=False)
        for group in even_groups(rows, self.size):
            # Every process takes the same numbers from `rng`, whatever its share.
            own = np.random.default_rng([int(rng.integers(2**63)), self.team.rank])
            links = self.links[self.team.share(group)]
            yield self._loss(net, links, own, done) if len(links) else None, len(links)

    def _embedded(
        self, net: Linked, rng: np.random.Generator, *wanted: Array
    ) -> tuple[Tensor, list[Array]]:
        """Embeddings, and the rows of them that stand for some arrays of nodes."""
        if not self.sampler.size:
            return net.outputs_of(self.sampler.draw(wanted[0], 0).inputs), list(wanted)
        nodes = np.unique(np.concatenate([own.ravel() for own in wanted]))
        z = self.sampler.draw(nodes, int(rng.integers(2**63))).run(net.outputs_of)
        return z, [np.searchsorted(nodes, own) for own in wanted]

    def _loss(self, net: Linked, links: Links, rng: np.random.Generator, done: float) -> Tensor:
        if self.schedule.loss == "exact":
            return reconstruction_loss(
                self._embedded(net, rng, np.arange(links.nodes))[0], self._graph
            )
        if self.schedule.loss == "margin":
            return self._margin(net, links, rng, done)
        parts = links, self.negatives.sample(links, rng, self.schedule.loss == "uniform")
        z, (a, b, c, d) = self._embedded(
            net, rng, *(end for own in parts for end in own.arrays[:2])
        )
        if self.sampler.size:
            parts = Links(a, b, parts[0].kind, len(z)), Links(c, d, parts[1].kind, len(z))
        return logistic_loss(*(net.decoder(z, own) for own in parts))

    def _margin(self, net: Linked, links: Links, rng: np.random.Generator, done: float) -> Tensor:
        """PinSage's loss: negatives that the batch shares, and ever more hard ones for each link."""
        schedule, types, count = self.schedule, self.test.types, len(links)
        alike = (types[links.src] == types[links.dst]) & (not self.test.known.directed)
        links = links.turned(alike & (rng.random(count) < 0.5))
        shared = self.negatives.peers(rng.choice(links.dst, schedule.shared_negatives), rng)
        hard = self._hard_for(links.src, int(done * (schedule.hard_negatives + 1)), rng)
        others = np.hstack([np.broadcast_to(shared, (count, len(shared))), hard])
        each = others.shape[1]
        tried = Links(links.src.repeat(each), others.ravel(), links.kind.repeat(each), links.nodes)
        counted = ~self.negatives.known.holds(tried).reshape(others.shape)
        counted &= types[others] == types[links.dst][:, None]
        z, (src, dst, shared) = self._embedded(
            net, rng, links.src, np.column_stack([links.dst, hard]), shared
        )
        queries = net.decoder.query(take(z, src), links.kind)
        asked = Graph(np.arange(count + 1) * dst.shape[1], dst.ravel(), len(z))
        own = ops.edge_dot(asked, z, queries).view(dst.shape)
        scores = torch.cat([ops.linear(queries, take(z, shared)), own[:, 1:]], dim=1)
        return margin_loss(
            own[:, 0], scores, beside(z, counted.astype(np.float32)), schedule.margin
        )

    def _hard_for(self, sources: Array, count: int, rng: np.random.Generator) -> Array:
        """A source with no nodes in its window of ranks stands in for them, and is not counted."""
        if not count or not self._hard.num_edges:
            return np.empty((len(sources), 0), int)
        starts, sizes = self._hard.indptr[sources, None], np.diff(self._hard.indptr)[sources, None]
        arcs = starts + (rng.random((len(sources), count)) * sizes).astype(int)
        return np.where(sizes > 0, self._hard.indices.take(arcs, mode="clip"), sources[:, None])

    def validate(self, net: Linked) -> Validation:
        z = self.embeddings()
        scorer, test = Embedded(z.to(next(net.parameters()).device), net.decoder), self.test
        linked, unlinked = scorer.pairs(test.linked), scorer.pairs(test.unlinked)
        loss = float(logistic_loss(torch.from_numpy(linked), torch.from_numpy(unlinked)))
        if self.schedule.monitor == "score" and np.isfinite(loss):
            return Validation(loss, test.ranks(scorer, _WATCHED_RANKS)["mrr"])
        scores = np.concatenate([linked, unlinked])
        return Validation(loss, metrics.auc(np.arange(len(scores)) < len(linked), scores))
