"""Data that has been read once, on which any method can be trained with any split."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal.api.model import Model
from vicinal.data.encoding import Encoding, Labelled, read_targets
from vicinal.data.read import read
from vicinal.data.source import Request, Source
from vicinal.data.splits import Split
from vicinal.graph.arrays import Array
from vicinal.methods import Method, Shape
from vicinal.methods.registry import Settings
from vicinal.tasks import TASKS
from vicinal.tasks.heads import Heads
from vicinal.tasks.metrics import Metrics
from vicinal.text import as_text
from vicinal.training import History, train
from vicinal.training.runtime import progress_bar, seeded
from vicinal.training.supervised import Supervised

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
    def read(cls, request: Request, targets: list[str], kind: str | None) -> "Experiment":
        source = read(request)
        return cls(request, source, read_targets(source, request, targets, kind))

    @property
    def task(self) -> str:
        return self.source.level

    def split(self, seed: int) -> Split:
        return self.labelled.split(self.source.groups, seed)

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
        options, schedule = method.configure(self.task, settings)
        encoding = Encoding.fit(
            self.source,
            self.request,
            self.labelled,
            split,
            use_edges=method.edge_features,
            normalise_rows=schedule.normalise_rows,
        )
        if announce:
            log.info(as_text(describe(self.source, encoding, split)))
        inputs, heads = encoding.inputs(self.source).to(device), Heads(encoding.targets)
        options = method.settle(options, inputs, self.task)
        edge_width = 0 if inputs.edge_attr is None else inputs.edge_attr.shape[1]
        shape, task = Shape(inputs.x.shape[1], heads.width, edge_width, self.task), TASKS[self.task]
        with seeded(seed, device), progress_bar(method.name, schedule.epochs, progress) as on_epoch:
            network = method.build(shape, options).to(device, torch.float32)
            prepared = network.prepare(inputs)
            objective = Supervised(
                task,
                heads,
                prepared,
                self.labelled.values,
                split,
                lambda items, rng: task.batches(prepared, items, schedule.batch_size),
            )
            history = train(network, objective, schedule, seed, on_epoch)
        outputs = task.run(network.outputs_of, prepared, np.arange(self.source.items.length)).cpu()
        model = Model(method.name, shape, options, schedule, encoding, network)
        model.metrics = self.scores(heads, heads.estimates(outputs), split)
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
