"""Data that has been read once, on which any method can be trained with any split."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vicinal.api.job import Job
from vicinal.api.model import Model
from vicinal.api.outputs import Rows
from vicinal.api.trials import Tested, Trained, Trial
from vicinal.data.encoding import NO_LABELS, Encoding, Labelled, read_targets
from vicinal.data.names import node_types
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split, Splitter
from vicinal.data.targets import Amount, Classes
from vicinal.errors import InputError
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.graph.transforms import loops_of
from vicinal.methods import Method, Shape
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.text import as_text
from vicinal.training import Schedule

log = logging.getLogger(__name__)

_FEW_LABELS_TEST = 1000
_RARE = 0.2
"""A class with less than this part of an even share is rare."""


@dataclass(frozen=True)
class Experiment:
    """Items with targets. The link and rating tasks have subclasses."""

    request: Request
    source: Source
    labelled: Labelled
    _latest: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(
        cls, request: Request, source: Source, kind: str | None, unlabelled: Collection[str] = ()
    ) -> "Experiment":
        if request.task not in (None, source.level):
            raise InputError(
                f"This data sets the {source.level} task, not the {request.task} task. Many small "
                "graphs come as molecules, a TU folder, or tables with --graph-column and --graphs."
            )
        if not source.graph.num_edges and source.level != "rating":
            log.warning("The graph has no edges, so predictions rest on each node's own features.")
        if source.level in unlabelled and not (request.targets or source.targets):
            return cls(request, source, NO_LABELS)
        return cls(request, source, read_targets(source, request, kind))

    @property
    def task(self) -> str:
        return self.source.level

    @property
    def supervised(self) -> bool:
        return bool(self.labelled.targets)

    @property
    def splitter(self) -> Splitter:
        return self.labelled.splitter(self.source, self.request)

    @property
    def main_metric(self) -> str:
        """The one number that methods are compared by."""
        first, *others = self.labelled.targets
        if isinstance(first, Classes):
            y, count = self.labelled.values[0][:, 0], len(first.classes)
            shares = np.bincount(y[~np.isnan(y)].astype(int)) / np.count_nonzero(~np.isnan(y))
            # Accuracy rewards ignoring a rare class.
            rare = shares.min() * count < _RARE
            if count == 2:
                return "auc" if others else "ap" if rare else "accuracy"
            return "macro_f1" if rare else "accuracy"
        return "rmse" if isinstance(first, Amount) else "micro_f1"

    def split(self, seed: int) -> Split:
        if not self.labelled.targets:
            return Split(np.arange(self.source.items.length), np.arange(0), np.arange(0))
        if self.labelled.parts is None or self.request.split == "scaffold":
            return self.splitter.random(seed)
        return self.splitter.given(self.labelled.parts, seed)

    def split_as(self, recipe: str, seed: int) -> Split:
        """One of the splits that a `Recipe` names."""
        kind, _, size = recipe.partition(":")
        if kind == "few":
            return self.splitter.few(seed, float(size), _FEW_LABELS_TEST)
        if kind == "random":
            return self.splitter.random(seed, float(size))
        if kind == "full":
            _, *held = self.split(seed)
            return Split(np.setdiff1d(self.labelled.items, np.concatenate(held)), *held)
        if self.labelled.parts is not None and (size or kind == "whole"):
            return self.splitter.given(self.labelled.parts, seed, float(size or 0))
        return self.split(seed)

    def folds(self, count: int, seed: int) -> list[Split]:
        if self.request.split_column:
            raise InputError("Folds are drawn afresh, so they cannot follow --split-column.")
        return self.splitter.folds(count, seed)

    def encoded(self, split: Split, **needs: Any) -> tuple[Encoding, Inputs]:
        """Those of the latest split are kept, since other methods follow on it."""
        needs["use_edges"] &= bool(self.source.edges.columns)
        needs["use_positions"] &= self.source.positions is not None
        if self._latest.get("split") is not split:
            self._latest.clear()
            self._latest["split"] = split
        if (key := str(needs)) not in self._latest:
            encoding = Encoding.fit(self.source, self.request, self.labelled, split, **needs)
            self._latest[key] = encoding, encoding.inputs(self.source)
        return self._latest[key]

    def _inputs(self, encoding: Encoding) -> Inputs:
        kept = (own for key, own in self._latest.items() if key != "split")
        return next((inputs for own, inputs in kept if own is encoding), None) or encoding.inputs(
            self.source
        )

    def train(self, trial: Trial) -> Trained:
        method, split, targets = trial.method, trial.split, self.labelled.targets
        options, schedule = method.configure(self.task, trial.settings, bool(targets))
        if method.needs_classes and [type(target) for target in targets] != [Classes]:
            raise InputError(f"{method.name} needs one target, of classes. For others, use gcn.")
        if trial.start:
            encoding, inputs = trial.start.encoding, self._inputs(trial.start.encoding)
        else:
            encoding, inputs = self.encoded(split, **needs_of(method, options, schedule))
        described = describe(self.source, encoding, split if targets else None)
        if trial.announce:
            log.info(as_text(described))
        heads = Heads(encoding.targets)
        shape = shape_of(encoding, inputs, heads.width, self.task)
        options = trial.start.options if trial.start else options.settled(inputs, shape)
        job = Job(
            trial=trial,
            options=options,
            schedule=schedule,
            shape=shape,
            inputs=inputs,
            count=self.source.items.length,
            heads=heads,
            values=self.labelled.values,
            split=split,
            held_out=self.labelled.held_out(split),
        )
        network, history, batching, outputs, vectors = (
            job.taught() if method.teacher else job
        ).run()
        model = Model(method.name, shape, options, batching.schedule, encoding, network)
        tested = self.score(model, lambda items: heads.estimates(take(outputs, items)), split)
        if not targets:
            model.metrics["validation"] = {"loss": history.validation[history.best_epoch - 1].loss}
        model.metrics |= network.readings()
        rows, curves = Rows.of(self.source, outputs), {trial.name: history}
        return Trained(model, history, rows, batching.kind, described, tested, curves, vectors)

    def score(
        self, model: Model, estimates: Callable[[Array], list[Array]], split: Split
    ) -> Tested:
        """Set a model's metrics."""
        model.metrics = self.scores(model.heads, estimates, split)
        return Tested(estimates(split.test), [y[split.test] for y in self.labelled.values])

    def sizes(self, split: Split) -> dict[str, int]:
        return {part: len(items) for part, items in split._asdict().items()}

    def described(self, seed: int) -> dict[str, Any]:
        split = self.split(seed)
        encoding = Encoding.fit(self.source, self.request, self.labelled, split, use_edges=True)
        return describe(self.source, encoding, split if self.supervised else None)

    def plain_baselines(self, model: Model, split: Split, seed: int) -> dict[str, Any]:
        """The scores of rules that need no training."""
        heads, known = model.heads, [y[split.train] for y in self.labelled.values]
        return {
            "constant": self.scores(heads, lambda items: heads.constant(known, len(items)), split)
        }

    def scores(
        self, heads: Heads, estimates: Callable[[Array], list[Array]], split: Split
    ) -> dict[str, Metrics]:
        return {
            part: heads.metrics(estimates(items), [y[items] for y in self.labelled.values])
            for part, items in (("validation", split.validation), ("test", split.test))
        }


def needs_of(method: Method, options: Any, schedule: Schedule) -> dict[str, Any]:
    """What `Encoding.fit` must know of a method."""
    return {
        "use_edges": method.edge_features and options.reads_edges,
        "use_positions": options.reads_positions,
        "use_relations": method.relational,
        "normalise_rows": schedule.normalise_rows,
        "ids": schedule.ids,
    }


def shape_of(encoding: Encoding, inputs: Inputs, outputs: int, task: str) -> Shape:
    edges = 0 if inputs.edge_attr is None else inputs.edge_attr.shape[1]
    shape = Shape(inputs.x.shape[1], outputs, edges, task, encoding.positions, encoding.id_width)
    if not (own := encoding.relations):
        return shape
    return shape._replace(edges=len(own.kinds), relations=own.kinds, subjects=own.subjects)


def unread_columns(source: Source, used: Collection[str] = ()) -> dict[str, Any]:
    """For `describe`: the columns of links or ratings that have no role."""
    taken = {*used, *(name for name in source.roles.values() if isinstance(name, str))}
    names = [name for name in source.edges.columns if name not in taken]
    return {"edge columns": dict.fromkeys(names, "no feature, since a new pair has none")}


def describe(source: Source, encoding: Encoding, split: Split | None) -> dict[str, Any]:
    """What was read, and how each column was understood."""
    graph, directed = source.graph, source.roles.get("directed", False)
    loops = int(loops_of(graph).found.sum())
    edges = graph.num_edges if directed else (graph.num_edges + loops) // 2
    counts = f"{graph.num_graphs:,} graphs, " if source.level == "graph" else ""
    counts += (
        f"{graph.num_nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    )
    described: dict[str, Any] = {"task": source.level, "data": counts}
    if source.roles.get("node_type"):
        names, types = node_types(source)
        described["node types"] = {
            name: f"{n:,}" for name, n in zip(names, np.bincount(types), strict=True)
        }
    if roles := {role: name for role, name in source.roles.items() if isinstance(name, str)}:
        described["structure"] = roles
    if split:
        unused = source.items.length - sum(map(len, split))
        parts = ", ".join(f"{len(items):,} {part}" for part, items in split._asdict().items())
        described["split"] = f"{parts}, {unused:,} only to predict"
    return described | encoding.describe()
