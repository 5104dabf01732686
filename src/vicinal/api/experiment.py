"""Data that has been read once, on which any method can be trained with any split."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from vicinal.api.job import Job
from vicinal.api.model import Model
from vicinal.data.encoding import NO_LABELS, Encoding, Labelled, read_targets
from vicinal.data.read import read
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split, Splitter
from vicinal.data.targets import Amount, Classes
from vicinal.errors import InputError, unknown
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import take
from vicinal.graph.transforms import loops_of
from vicinal.methods import Method, Shape
from vicinal.methods.registry import Settings
from vicinal.tasks import TASKS
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.text import as_text
from vicinal.training import History
from vicinal.training.runtime import Machine

log = logging.getLogger(__name__)

_ONE_CPU = Machine()


class Trained(NamedTuple):
    """A model, how its training went, and its outputs for every item."""

    model: Model
    history: History
    outputs: Tensor
    batching: str


@dataclass(frozen=True)
class Experiment:
    request: Request
    source: Source
    labelled: Labelled
    _latest: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(
        cls, request: Request, kind: str | None = None, unlabelled: Collection[str] = ()
    ) -> "Experiment":
        """`unlabelled` names the tasks for which there need be no target."""
        if request.task is not None and request.task not in TASKS:
            raise unknown("task", request.task, TASKS)
        source = read(request)
        if request.task not in (None, source.level):
            raise InputError(
                f"This data sets the {source.level} task, not the {request.task} task. Many small "
                "graphs come as molecules, a TU folder, or tables with --graph-column and --graphs."
            )
        if source.level in unlabelled and not (request.targets or source.targets):
            return cls(request, source, NO_LABELS)
        return cls(request, source, read_targets(source, request, kind))

    @property
    def task(self) -> str:
        return self.source.level

    @property
    def splitter(self) -> Splitter:
        return self.labelled.splitter(self.source, self.request)

    @property
    def main_metric(self) -> str:
        """The one number that methods are compared by."""
        first, *others = self.labelled.targets
        if isinstance(first, Classes):
            return "auc" if others and len(first.classes) == 2 else "accuracy"
        return "rmse" if isinstance(first, Amount) else "micro_f1"

    def split(self, seed: int) -> Split:
        if not self.labelled.targets:
            return Split(np.arange(self.source.items.length), np.arange(0), np.arange(0))
        if self.labelled.parts is None or self.request.split == "scaffold":
            return self.splitter.random(seed)
        return self.splitter.given(self.labelled.parts, seed)

    def folds(self, count: int, seed: int) -> list[Split]:
        if self.request.split_column:
            raise InputError("Folds are drawn afresh, so they cannot follow --split-column.")
        return self.splitter.folds(count, seed)

    def encoded(self, split: Split, **needs: bool) -> tuple[Encoding, Inputs]:
        """The latest is kept, since a baseline follows on the same split."""
        needs["use_edges"] &= bool(self.source.edges.columns)
        needs["use_positions"] &= self.source.positions is not None
        if self._latest.get("split") is not split or self._latest["needs"] != needs:
            self._latest.clear()
            encoding = Encoding.fit(self.source, self.request, self.labelled, split, **needs)
            self._latest.update(
                result=(encoding, encoding.inputs(self.source)), needs=needs, split=split
            )
        return self._latest["result"]

    def train(
        self,
        method: Method,
        settings: Settings,
        split: Split,
        seed: int,
        machine: Machine = _ONE_CPU,
        progress: bool = False,
        announce: bool = False,
        checkpoints: Path | None = None,
    ) -> Trained:
        """With a folder for `checkpoints`, training goes on from one that is there."""
        targets = self.labelled.targets
        options, schedule = method.configure(self.task, settings, bool(targets))
        if method.needs_classes and [type(target) for target in targets] != [Classes]:
            raise InputError(f"{method.name} needs one target, of classes. For others, use gcn.")
        encoding, inputs = self.encoded(
            split,
            use_edges=method.edge_features and options.reads_edges,
            use_positions=options.reads_positions,
            normalise_rows=schedule.normalise_rows,
        )
        if announce:
            log.info(as_text(describe(self.source, encoding, split if targets else None)))
        heads, options = Heads(encoding.targets), options.settled(inputs, self.task)
        edge_width = 0 if inputs.edge_attr is None else inputs.edge_attr.shape[1]
        shape = Shape(inputs.x.shape[1], heads.width, edge_width, self.task, encoding.positions)
        job = Job(
            method=method,
            options=options,
            schedule=schedule,
            chosen=[name.replace("-", "_") for name in settings],
            shape=shape,
            inputs=inputs,
            count=self.source.items.length,
            heads=heads,
            values=self.labelled.values,
            split=split,
            held_out=self.labelled.held_out(split),
            seed=seed,
            machine=machine,
        )
        if method.teacher:
            job = job.taught(progress, checkpoints)
        network, history, batching, outputs = job.run(progress, announce, checkpoints)
        model = Model(method.name, shape, options, batching.schedule, encoding, network)
        model.metrics = self.scores(
            heads, lambda items: heads.estimates(take(outputs, items)), split
        )
        if not targets:
            model.metrics["validation"] = {"loss": history.validation[history.best_epoch - 1].loss}
        return Trained(model, history, outputs, batching.kind)

    def scores(
        self, heads: Heads, estimates: Callable[[Array], list[Array]], split: Split
    ) -> dict[str, Metrics]:
        return {
            part: heads.metrics(estimates(items), [y[items] for y in self.labelled.values])
            for part, items in (("validation", split.validation), ("test", split.test))
        }


def describe(source: Source, encoding: Encoding, split: Split | None) -> dict[str, Any]:
    """What was read, and how each column was understood."""
    graph, directed = source.graph, source.roles.get("directed", False)
    loops = int(loops_of(graph).found.sum())
    edges = graph.num_edges if directed else (graph.num_edges + loops) // 2
    counts = f"{graph.num_graphs:,} graphs, " if source.level == "graph" else ""
    counts += (
        f"{graph.num_nodes:,} nodes, {edges:,} {'directed' if directed else 'undirected'} edges"
    )
    if not edges:
        log.warning("The graph has no edges, so predictions rest on each node's own features.")
    described: dict[str, Any] = {"task": source.level, "data": counts}
    if roles := {role: name for role, name in source.roles.items() if isinstance(name, str)}:
        described["structure"] = roles
    if split:
        unused = source.items.length - sum(map(len, split))
        parts = ", ".join(f"{len(items):,} {part}" for part, items in split._asdict().items())
        described["split"] = f"{parts}, {unused:,} only to predict"
    return described | encoding.describe()
