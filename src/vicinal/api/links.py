"""The link task: from edge rows to a model that scores pairs."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.api.experiment import Experiment, describe, needs_of, shape_of, unread_columns
from vicinal.api.job import Batching, Job
from vicinal.api.model import Model
from vicinal.api.outputs import Rows
from vicinal.api.pair_models import Kept, LinkModel
from vicinal.api.trials import Tested, Trained, Trial
from vicinal.data.encoding import NO_LABELS, Encoding, split_column
from vicinal.data.link_table import LinkSplit, LinkTable, link_label
from vicinal.data.source import Source
from vicinal.data.splits import Split
from vicinal.errors import InputError
from vicinal.graph import Links
from vicinal.nn.tied import Tied
from vicinal.tasks.heads import Heads
from vicinal.tasks.links import LinkTest
from vicinal.tasks.metrics import Metrics
from vicinal.tasks.scorers import AdamicAdar, Embedded, Popularity, Scorer
from vicinal.text import as_text
from vicinal.training import Objective
from vicinal.training.links import MOST_STEPS, LinkObjective
from vicinal.training.runtime import Machine
from vicinal.training.schedule import LinkSchedule

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _LinkJob(Job):
    links: Links
    watched: LinkTest

    def objective(self, batching: Batching, everything: Callable[[], Tensor]) -> Objective:
        schedule = batching.schedule
        assert isinstance(schedule, LinkSchedule)
        rest = batching.sampler, everything, self.seed, self.machine.team
        return LinkObjective(self.links, self.watched, schedule, *rest)

    def steps(self, size: int) -> int:
        return min(MOST_STEPS, super().steps(max(1, size // 3)))


@dataclass(frozen=True)
class LinkExperiment(Experiment):
    """Its splits are `LinkSplit`s."""

    task, supervised, main_metric = "link", True, "auc"

    @cached_property
    def table(self) -> LinkTable:
        table = LinkTable.of(self.source, self.request.relation)
        edges, named = table.source.edges, map(table.source.edges.get, self.request.targets)
        if column := next(filter(None, named), None) or link_label(edges, self.request.ignore):
            raise InputError(
                f"The link task takes every row of {edges.file} as a link, whatever {column.name!r} says. "
                f"To predict that column, pass --task edge. Otherwise remove the rows that are no links, or "
                f"pass --ignore {column.name!r}."
            )
        return table

    @cached_property
    def _whole(self) -> Source:
        return self.table.graph_of(np.arange(len(self.table.links)))

    def split(self, seed: int) -> Any:
        source = self.table.source
        if marked := split_column(source, self.request):
            return self.table.given(marked, seed)
        time = (
            source.edges[self.request.time]
            if self.request.time
            else source.edges.get(source.roles.get("time"))
        )
        return self.table.by_time(time) if time else self.table.random(seed)

    def split_as(self, recipe: str, seed: int) -> Any:
        kind, *shares = recipe.split(":")
        return (
            self.table.random(seed, list(map(float, shares)))
            if kind == "links"
            else self.split(seed)
        )

    def folds(self, count: int, seed: int) -> list[Any]:
        if name := self.request.split_column or self.request.time or self.source.roles.get("time"):
            raise InputError(
                f"Folds are drawn at random, so they cannot follow {name!r}. Pass --ignore {name!r}."
            )
        return self.table.folds(count, seed)

    def sizes(self, split: Any) -> dict[str, int]:
        return super().sizes(split.links)

    def tests(self, split: LinkSplit, seed: int) -> list[LinkTest]:
        if self._latest.get("split") is not split:
            table = self.table
            parts = [table.links[rows] for rows in split.links[1:]]
            tests = LinkTest.of(parts, table.links, table.directed, table.names.types, seed)
            self._latest.update(split=split, tests=tests, seen=table.graph_of(split.visible))
        return self._latest["tests"]

    def _encoding(self, seen: Source, **needs: Any) -> Encoding:
        everyone = Split(np.arange(seen.nodes.length), np.arange(0), np.arange(0))
        targets = filter(None, map(seen.nodes.get, self.request.targets))
        labelled = NO_LABELS._replace(reserved=list(targets))
        needs["use_edges"] = False
        return Encoding.fit(seen, self.request, labelled, everyone, **needs)

    def _description(self, encoding: Encoding, split: LinkSplit) -> dict[str, Any]:
        described: dict[str, Any] = describe(self._whole, encoding, None) | {"task": "link"}
        described |= unread_columns(self.table.source)
        if not self.table.source.roles.get("edge_type"):
            described["structure"].pop("edge_type")
        sizes = ", ".join(f"{count:,} {part}" for part, count in self.sizes(split).items())
        return described | {"split": f"{sizes}; {split.how}"}

    def described(self, seed: int) -> dict[str, Any]:
        split = self.split(seed)
        return self._description(
            self._encoding(self.table.graph_of(split.visible), ids="auto"), split
        )

    def train(self, trial: Trial) -> Trained:
        method, split, seed, machine = trial.method, trial.split, trial.seed, trial.machine
        table, (options, schedule) = self.table, method.configure("link", trial.settings)
        assert isinstance(schedule, LinkSchedule)
        if schedule.inductive:
            raise InputError("inductive hides nodes, and the link task holds out edges.")
        if schedule.decoder == "auto":
            one_way = table.directed and any(a == b for a, _, b in table.forms)
            several = len({form[1] for form in table.forms}) > 1
            schedule = replace(
                schedule, decoder="complex" if one_way else "distmult" if several else "dot"
            )
        tests, seen = self.tests(split, seed), self._latest["seen"]
        encoding = self._encoding(seen, **needs_of(method, options, schedule))
        described = self._description(encoding, split)
        if trial.announce:
            log.info(as_text(described))
        inputs, links = encoding.inputs(seen), table.links[split.links.train]
        shape = shape_of(encoding, inputs, schedule.dimension, "link")._replace(
            link_kinds=len(table.relations)
        )
        options = options.settled(inputs, shape)
        network, history, batching, z, _ = _LinkJob(
            trial=replace(trial, method=replace(method, sampler=None)),
            options=options,
            schedule=schedule,
            shape=shape,
            inputs=inputs,
            count=seen.nodes.length,
            heads=Heads([]),
            values=list(links.arrays),
            split=split.links,
            held_out=np.arange(0),
            links=links,
            watched=tests[0],
        ).run()
        model = LinkModel(method.name, shape, options, batching.schedule, encoding, network)
        scorer = Embedded(z.to(machine.device), model.decoder)
        model.metrics = self.link_scores(scorer, split, seed) | network.readings()
        tied = any(isinstance(part, Tied) for part in network.modules())
        shown = split.shipped if trial.ship else split.visible
        z = model.embeddings(table, shown, machine) if trial.ship and not tied else z
        model.kept = Kept(table.names, z, table.links[shown], table.relations, table.forms)
        rows, tested = self.rows(model, machine), self.tested(scorer, split, seed)
        curves = {trial.name: history}
        return Trained(
            model, history, rows, batching.kind, described, tested, curves, model.vectors
        )

    def rows(self, model: LinkModel, machine: Machine) -> Rows:
        scores = model.scorer(model.kept, machine).pairs(self.table.links)
        return Rows.of(self.table.source, torch.from_numpy(scores)[:, None])

    def tested(self, scorer: Scorer, split: LinkSplit, seed: int) -> Tested:
        test = self.tests(split, seed)[1]
        scores = scorer.pairs(Links.joined([test.linked, test.unlinked]))
        return Tested(
            [scores[:, None]], [(np.arange(len(scores)) < len(test.linked))[:, None] * 1.0]
        )

    def link_scores(self, scorer: Scorer, split: LinkSplit, seed: int) -> dict[str, Metrics]:
        validation, test = self.tests(split, seed)
        return {"validation": validation.metrics(scorer), "test": test.metrics(scorer)}

    def plain_baselines(self, model: Model, split: Any, seed: int) -> dict[str, Any]:
        table = self.table
        self.tests(split, seed)
        between_types = all(a != b for a, _, b in table.forms)
        scorers: dict[str, Scorer] = {
            "adamic_adar": AdamicAdar(self._latest["seen"].graph, longer=between_types),
            "popularity": Popularity(table.links[split.links.train], table.directed),
        }
        return {name: self.link_scores(scorer, split, seed) for name, scorer in scorers.items()}
