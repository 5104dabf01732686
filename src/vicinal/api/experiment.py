"""Data that has been read once, on which any method can be trained with any split."""

import logging
import zlib
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.api import batching
from vicinal.api.model import Model
from vicinal.data.encoding import NO_LABELS, Encoding, Labelled, read_targets
from vicinal.data.read import read
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split, Splitter
from vicinal.data.targets import Amount, Classes
from vicinal.errors import InputError, unknown
from vicinal.graph import Inputs, SparseRows
from vicinal.graph.arrays import Array, as_array
from vicinal.graph.inputs import take
from vicinal.graph.transforms import loops_of
from vicinal.methods import Method, Shape
from vicinal.methods.registry import Settings
from vicinal.tasks import TASKS
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.text import as_text
from vicinal.training import History, Objective, train
from vicinal.training.checkpoints import Checkpoint
from vicinal.training.inference import every_item
from vicinal.training.plan import Plan
from vicinal.training.runtime import Machine, progress_bar, seeded
from vicinal.training.supervised import Supervised
from vicinal.training.walk_pairs import WalkPairs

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
        supervised, device, team = bool(self.labelled.targets), machine.device, machine.team
        options, schedule = method.configure(self.task, settings, supervised)
        encoding, inputs = self.encoded(
            split,
            use_edges=method.edge_features and options.reads_edges,
            use_positions=options.reads_positions,
            normalise_rows=schedule.normalise_rows,
        )
        if announce:
            log.info(as_text(describe(self.source, encoding, split if supervised else None)))
        heads, options = Heads(encoding.targets), options.settled(inputs, self.task)
        edge_width = 0 if inputs.edge_attr is None else inputs.edge_attr.shape[1]
        shape = Shape(inputs.x.shape[1], heads.width, edge_width, self.task, encoding.positions)
        data = _digest(inputs, split, self.labelled.values) if checkpoints or team.size > 1 else ""
        with seeded(seed, device):
            network = method.build(shape, options).to(device, torch.float32)
            plan = Plan.of(method.name, network, inputs, self.task, machine)
            inputs = (
                inputs.to(device) if schedule.batching == "full" else plan.placed(inputs, device)
            )
            prepared = network.prepare(inputs)
            batches = batching.choose(
                method, options, schedule, [name.replace("-", "_") for name in settings],
                network=network, inputs=inputs, prepared=prepared, task=self.task, plan=plan,
                train_count=len(split.train), held_out=self.labelled.held_out(split), machine=machine,
            )  # fmt: skip
            sampler, watcher, schedule, summary = batches
            if announce:
                log.info(f"training: {method.name}, on {summary}")
            job = {"method": method.name, **asdict(options), **asdict(schedule), "seed": seed}
            job |= {"data": data, "workers": team.size, "device": device.type}
            job |= {
                "batches": f"{batches.kind}, {sampler.size}",
                "exact validation": not watcher.random,
            }
            team.require_agreement(job)
            objective: Objective = (
                Supervised(heads, self.labelled.values, split, sampler, watcher, team)
                if supervised
                else WalkPairs(inputs.graph, sampler, seed, team)
            )
            checkpoint = Checkpoint(checkpoints, method.name, job, team) if checkpoints else None
            with progress_bar(method.name, schedule.epochs, progress and team.leads) as on_epoch:
                history = train(network, objective, schedule, seed, on_epoch, team, checkpoint)
        count = self.source.items.length
        outputs = every_item(network, prepared, self.task, count, plan, machine, embed=False)
        model = Model(method.name, shape, options, schedule, encoding, network)
        model.metrics = self.scores(
            heads, lambda items: heads.estimates(take(outputs, items)), split
        )
        if not supervised:
            model.metrics["validation"] = {"loss": history.validation[history.best_epoch - 1].loss}
        return Trained(model, history, outputs, batches.kind)

    def scores(
        self, heads: Heads, estimates: Callable[[Array], list[Array]], split: Split
    ) -> dict[str, Metrics]:
        return {
            part: heads.metrics(estimates(items), [y[items] for y in self.labelled.values])
            for part, items in (("validation", split.validation), ("test", split.test))
        }


def _digest(inputs: Inputs, split: Split, values: list[Array]) -> str:
    """A checksum of all the data that training sees."""
    graph, x, edge_attr = inputs
    features = (x.indptr, x.indices, x.values) if isinstance(x, SparseRows) else (x,)
    total = 0
    for each in (graph.indptr, graph.indices, graph.weight, *features, edge_attr, *split, *values):
        if each is not None:
            total = zlib.crc32(
                np.ascontiguousarray(as_array(each)).reshape(-1).view(np.uint8).data, total
            )
    return f"{total:08x}"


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
