"""The rating task: from users' ratings of items to a model that fills in the others."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from vicinal.api.experiment import Experiment, describe, unread_columns
from vicinal.api.job import Batching, Job
from vicinal.api.model import Model
from vicinal.api.outputs import Rows
from vicinal.api.pair_models import RatingModel, with_averages
from vicinal.api.trials import Trained, Trial
from vicinal.data.encoding import NO_LABELS, Encoding
from vicinal.data.link_table import times_of
from vicinal.data.rating_table import RatingTable, levels_of
from vicinal.data.splits import Split, held_out_share
from vicinal.data.targets import Amount
from vicinal.errors import InputError
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.methods import Shape
from vicinal.nn import RatingNetwork, Scale
from vicinal.nn.ratings import biases
from vicinal.tasks import TASKS
from vicinal.tasks.heads import Heads
from vicinal.text import as_text
from vicinal.training import Sampler
from vicinal.training.ratings import RatingObjective
from vicinal.training.runtime import Machine, seeded

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RatingExperiment(Experiment):
    @cached_property
    def table(self) -> RatingTable:
        if len(self.labelled.targets) != 1 or not isinstance(self.labelled.targets[0], Amount):
            raise InputError(
                "The rating task takes one target, of numbers. For others, pass --task edge."
            )
        return RatingTable(self.source)

    @property
    def ratings(self) -> Array:
        return self.labelled.values[0][:, 0]

    def split(self, seed: int) -> Split:
        """With `time`, the latest ratings are held out."""
        if not self.request.time or self.labelled.parts is not None:
            return super().split(seed)
        times, items = times_of(self.source.edges[self.request.time]), self.labelled.items
        share = held_out_share(len(items))
        starts = np.quantile(times[items], [1 - 2 * share, 1 - share])
        return self.splitter.given(np.searchsorted(starts, times), seed)

    def _encoding(self, split: Split) -> Encoding:
        table, nodes = self.table, self.table.nodes
        everyone = Split(np.arange(nodes.nodes.length), np.arange(0), np.arange(0))
        encoding = Encoding.fit(nodes, self.request, NO_LABELS, everyone, use_edges=False)
        known = table.names[np.flatnonzero(table.rated(split.train) | table.has_sides)]
        return replace(encoding, targets=self.labelled.targets, degree=False, ids=known.hashes)

    def _description(self, encoding: Encoding, split: Split) -> dict[str, Any]:
        unread = unread_columns(self.source, [own.name for own in self.labelled.reserved])
        side_edges = self.source.graph.num_edges // 2
        data = f"{len(self.labelled.items):,} ratings" + f", {side_edges:,} side edges" * bool(
            side_edges
        )
        return describe(self.source, encoding, split) | {"data": data} | unread

    def described(self, seed: int) -> dict[str, Any]:
        return self._description(self._encoding(split := self.split(seed)), split)

    def _scale(self, encoding: Encoding, split: Split) -> Scale:
        table, ratings = self.table, self.ratings[split.train]
        assert encoding.ids is not None
        users = int(np.count_nonzero(table.names.places_among(encoding.ids)[: table.users] >= 0))
        spread = float(ratings.mean()), float(ratings.std()) or 1.0
        graphs = (bool(own.any()) for own in np.split(table.has_sides, [table.users]))
        return Scale(levels_of(ratings), *spread, users, len(encoding.ids) - users, *graphs)

    def train(self, trial: Trial) -> Trained:
        method, split, seed, machine = trial.method, trial.split, trial.seed, trial.machine
        table, (options, schedule) = self.table, method.configure("rating", trial.settings)
        if schedule.batching == "sampled" or schedule.inductive:
            raise InputError(
                f"{method.name} embeds every node in each step. Use batch_size for smaller steps."
            )
        encoding = self._encoding(split)
        described = self._description(encoding, split)
        if trial.announce:
            log.info(as_text(described))
        rated = RatingModel.rated(encoding, table, split.train, self.ratings)
        shape = Shape(rated.x.shape[1], 1, task="rating", scale=self._scale(encoding, split))
        job = Job(
            trial=trial,
            options=options,
            schedule=schedule,
            shape=shape,
            inputs=Inputs(rated.sides, rated.x),
            count=len(table.links),
            heads=Heads(encoding.targets),
            values=[self.ratings, *table.links.arrays],
            split=split,
            held_out=np.arange(0),
        )
        watched = split.validation if len(split.validation) else split.train
        with seeded(seed, machine.device):
            network = job.network()
            assert isinstance(network, RatingNetwork)
            network.start(rated, np.random.default_rng(seed))
            filled = partial(with_averages, users=table.users, unknown=network.unknown(rated))
            data = rated, network.prepare(rated), (table.links[watched], self.ratings[watched])
            objective = RatingObjective(*data, filled, schedule.batch_size, machine.team)
            whole = Sampler.exact(TASKS["node"], None, 0)
            history = job.descend(network, objective, Batching(whole, whole, schedule, ""))
        model = RatingModel(method.name, shape, options, schedule, encoding, network)
        scorer = model.scorer(model.keep(table, split.train, self.ratings), machine)
        tested = self.score(model, lambda rows: [scorer.pairs(table.links[rows])[:, None]], split)
        rows = self.shipped(model, machine)
        return Trained(
            model, history, rows, "full", described, tested, {trial.name: history}, model.vectors
        )

    @property
    def shown(self) -> Array:
        """The ratings that a shipped model sees: all but those that the user marked as a test."""
        items, parts = self.labelled.items, self.labelled.parts
        return items if parts is None else items[np.isin(parts[items], (0, 1))]

    def shipped(self, model: RatingModel, machine: Machine) -> Rows:
        """Put those ratings into a model's graph, and predict every row."""
        links, model.kept = self.table.links, model.keep(self.table, self.shown, self.ratings)
        values = torch.from_numpy(model.scorer(model.kept, machine).pairs(links))[:, None]
        return Rows.of(self.source, values)._replace(problems=model.notes(model.kept, links))

    def plain_baselines(self, model: Model, split: Split, seed: int) -> dict[str, Any]:
        links, known = self.table.links, self.ratings[split.train]
        effects = biases(links[split.train], known - known.mean())
        guess = (known.mean() + effects[links.src] + effects[links.dst]).clip(
            known.min(), known.max()
        )
        scores = self.scores(model.heads, lambda rows: [guess[rows, None]], split)
        return super().plain_baselines(model, split, seed) | {"biases": scores}
