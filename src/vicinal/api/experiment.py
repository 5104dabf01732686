"""Data that has been read once, on which any method can be trained with any split."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.api.model import Model
from vicinal.data.encoding import NO_LABELS, Encoding, Labelled, read_targets
from vicinal.data.read import read
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split, Splitter
from vicinal.data.targets import Amount, Classes
from vicinal.errors import InputError, unknown
from vicinal.graph.arrays import Array
from vicinal.methods import Method, Shape
from vicinal.methods.registry import Settings
from vicinal.tasks import TASKS, Batch, task_for
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.text import as_text
from vicinal.training import History, Objective, train
from vicinal.training.runtime import progress_bar, seeded
from vicinal.training.supervised import Supervised
from vicinal.training.walk_pairs import WalkPairs

log = logging.getLogger(__name__)

_CPU = torch.device("cpu")


class Trained(NamedTuple):
    """A model, how its training went, and its outputs for every item."""

    model: Model
    history: History
    outputs: Tensor


@dataclass(frozen=True)
class Experiment:
    request: Request
    source: Source
    labelled: Labelled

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

    def train(
        self,
        method: Method,
        settings: Settings,
        split: Split,
        seed: int,
        device: torch.device = _CPU,
        progress: bool = False,
        announce: bool = False,
    ) -> Trained:
        supervised = bool(self.labelled.targets)
        options, schedule = method.configure(self.task, settings, supervised)
        encoding = Encoding.fit(
            self.source,
            self.request,
            self.labelled,
            split,
            use_edges=method.edge_features and options.reads_edges,
            use_positions=options.reads_positions,
            normalise_rows=schedule.normalise_rows,
        )
        if announce:
            log.info(as_text(describe(self.source, encoding, split if supervised else None)))
        inputs, heads = encoding.inputs(self.source).to(device), Heads(encoding.targets)
        options = options.settled(inputs, self.task)
        edge_width = 0 if inputs.edge_attr is None else inputs.edge_attr.shape[1]
        shape = Shape(inputs.x.shape[1], heads.width, edge_width, self.task, encoding.positions)
        with seeded(seed, device), progress_bar(method.name, schedule.epochs, progress) as on_epoch:
            network = method.build(shape, options).to(device, torch.float32)
            prepared, task = network.prepare(inputs), task_for(self.task, network)

            def batches(items: Array, rng: np.random.Generator) -> Iterator[Batch]:
                if method.sampler and self.task != "graph":
                    return method.sampler(options, prepared, items, rng)
                return task.batches(prepared, items, schedule.batch_size)

            objective: Objective = (
                Supervised(task, heads, prepared, self.labelled.values, split, batches)
                if supervised
                else WalkPairs(inputs, seed)
            )
            history = train(network, objective, schedule, seed, on_epoch)
        outputs = task.run(network.outputs_of, prepared, np.arange(self.source.items.length)).cpu()
        model = Model(method.name, shape, options, schedule, encoding, network)
        model.metrics = self.scores(heads, heads.estimates(outputs), split)
        if not supervised:
            model.metrics["validation"] = {"loss": history.validation[history.best_epoch - 1].loss}
        return Trained(model, history, outputs)

    def scores(self, heads: Heads, estimates: list[Array], split: Split) -> dict[str, Metrics]:
        return {
            part: heads.metrics(
                [e[items] for e in estimates], [y[items] for y in self.labelled.values]
            )
            for part, items in (("validation", split.validation), ("test", split.test))
        }


def describe(source: Source, encoding: Encoding, split: Split | None) -> dict[str, Any]:
    """What was read, and how each column was understood."""
    graph, directed = source.graph, source.roles.get("directed", False)
    loops = int((graph.indices == graph.targets).sum())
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
