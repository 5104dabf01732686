"""One method's training on encoded data: how it is cut into batches, and the run itself."""

import logging
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vicinal import memory
from vicinal.api.trials import Trial
from vicinal.data.splits import Split
from vicinal.errors import InputError
from vicinal.graph import Inputs, SparseRows
from vicinal.graph.arrays import Array, as_array
from vicinal.graph.inputs import take
from vicinal.methods import Method, Shape
from vicinal.nn import Network
from vicinal.nn.tied import Tied
from vicinal.sampling import NeighborSampler
from vicinal.tasks import task_for
from vicinal.tasks.heads import Heads
from vicinal.training import History, Objective, Sampler, Schedule, train
from vicinal.training.checkpoints import Checkpoint
from vicinal.training.inference import every_item
from vicinal.training.plan import EXACT_BATCH, GRAPH_BATCH, Plan, for_many_steps
from vicinal.training.pseudo_labels import CLOSED, OPEN
from vicinal.training.runtime import Machine, progress_bar, seeded
from vicinal.training.supervised import Supervised
from vicinal.training.walk_pairs import WalkPairs

log = logging.getLogger(__name__)


class Batching(NamedTuple):
    """The samplers for training and for validation, and the schedule that suits them."""

    sampler: Sampler
    watcher: Sampler
    schedule: Schedule
    summary: str

    @property
    def kind(self) -> str:
        return "sampled" if self.sampler.random else "batches" if self.sampler.size else "full"


class Result(NamedTuple):
    network: Network
    history: History
    batching: Batching
    outputs: Tensor
    vectors: Callable[[Array], Array]


@dataclass(frozen=True, kw_only=True)
class Job:
    """
    Attributes:
        count: The number of items, which are the network's first rows.
        held_out: The items that inductive training must not see.
    """

    trial: Trial
    options: Any
    schedule: Schedule
    shape: Shape
    inputs: Inputs
    count: int
    heads: Heads
    values: list[Array]
    split: Split
    held_out: Array

    @property
    def method(self) -> Method:
        return self.trial.method

    @property
    def machine(self) -> Machine:
        return self.trial.machine

    @property
    def seed(self) -> int:
        return self.trial.seed

    @property
    def chosen(self) -> list[str]:
        """The settings that the user gave, which stay as they are."""
        return [name.replace("-", "_") for name in self.trial.settings]

    def visible(self, inputs: Inputs) -> Inputs:
        hides = self.schedule.inductive and self.shape.task != "graph"
        return inputs.apart_from(self.held_out) if hides else inputs

    def taught(self) -> "Job":
        """This job with the labels that its method adds. They rest on the training labels alone."""
        graph, train_items = self.visible(self.inputs).graph, self.split.train
        classes = np.full(graph.num_nodes, CLOSED)
        classes[: self.count] = OPEN
        classes[self.held_out if self.schedule.inductive else self.split.validation] = CLOSED
        classes[train_items] = self.values[0][train_items, 0]

        def trained() -> Array:
            first = replace(self.trial, label=f"{self.trial.name}-teacher", announce=False)
            result = replace(self, trial=first).run()
            if result.history.interrupted:
                raise KeyboardInterrupt
            (chances,) = self.heads.estimates(result.outputs)
            return np.pad(chances, [(0, graph.num_nodes - self.count), (0, 0)])

        assert self.method.teacher
        classes = self.method.teacher(self.options, graph, classes, trained)[: self.count]
        values = np.where(classes >= 0, classes, self.values[0][:, 0])[:, None]
        return replace(
            self, values=[values], split=self.split._replace(train=np.flatnonzero(classes >= 0))
        )

    def run(self) -> Result:
        method, task, device = self.method, self.shape.task, self.machine.device

        def everything(embed: bool = False) -> Tensor:
            return every_item(network, prepared, task, self.count, plan, self.machine, embed)

        def vectors(items: Array) -> Array:
            if task == "graph":
                with torch.no_grad():
                    return network.embedding_of(
                        task_for(task, network).batch(prepared, items).inputs
                    ).numpy(force=True)
            # Where another pass would be slow, or need the other workers, the outputs stand in.
            cheap = not plan.obstacle and self.machine.team.size == 1
            return take(everything(embed=True) if cheap else outputs, items).numpy()

        with seeded(self.seed, device):
            network = self.network()
            plan = Plan.of(method.name, network, self.inputs, task, self.machine)
            full = self.schedule.batching == "full"
            inputs = self.inputs.to(device) if full else plan.placed(self.inputs, device)
            prepared = None if method.solver else network.prepare(inputs)
            batching = self._batching(network, inputs, prepared, plan)
            if method.solver:
                history, prepared = self._solve(network, inputs, batching)
            else:
                if self.trial.announce:
                    log.info(f"training: {method.name}, on {batching.summary}")
                objective = self.objective(batching, everything)
                history = self.descend(network, objective, batching)
        network.eval()
        return Result(network, history, batching, outputs := everything(), vectors)

    def network(self) -> Network:
        built = self.method.network(self.shape, self.options, self.schedule)
        if self.trial.start and self.trial.warm:
            built.load_state_dict(self.trial.start.network.state_dict())
        return built.to(self.machine.device, torch.float32)

    def objective(self, batching: Batching, everything: Callable[[], Tensor]) -> Objective:
        """`everything` gives the network's present outputs for every item."""
        if self.values:
            return self._supervised(batching)
        return WalkPairs(self.inputs.graph, batching.sampler, self.seed, self.machine.team)

    def steps(self, size: int) -> int:
        """How many batches of this size an epoch has."""
        return -(-len(self.split.train) // size)

    def _supervised(self, batching: Batching) -> Supervised:
        data, by_auc = (self.heads, self.values, self.split), self.schedule.monitor == "auc"
        return Supervised(*data, batching.sampler, batching.watcher, self.machine.team, by_auc)

    def _solve(self, network: Network, inputs: Inputs, batching: Batching) -> tuple[History, Any]:
        assert self.method.solver
        self.method.solver(self.options, network, inputs, self._supervised(batching))
        return History(finished=True), network.prepare(inputs)

    def descend(self, network: Network, objective: Objective, batching: Batching) -> History:
        trial, team, schedule, checkpoint = self.trial, self.machine.team, batching.schedule, None
        if trial.checkpoints or team.size > 1:
            team.require_agreement(identity := self._identity(batching))
            if trial.checkpoints:
                checkpoint = Checkpoint(trial.checkpoints, trial.name, identity, team)
        watched = "training" if schedule.monitor == "none" else "validation"
        with progress_bar(
            trial.name, schedule.epochs, trial.progress and team.leads, watched
        ) as on_epoch:
            return train(
                network, objective, schedule, self.seed, on_epoch, team, checkpoint, trial.pause
            )

    def _identity(self, batching: Batching) -> dict[str, Any]:
        """All that the result depends on."""
        graph, x, edge_attr = self.inputs
        features = (x.indptr, x.indices, x.values) if isinstance(x, SparseRows) else (x,)
        data = (
            graph.indptr,
            graph.indices,
            graph.weight,
            *features,
            edge_attr,
            *self.split,
            *self.values,
        )
        checksum = 0
        for each in data:
            if each is not None:
                flat = np.ascontiguousarray(as_array(each)).reshape(-1)
                checksum = zlib.crc32(flat.view(np.uint8).data, checksum)
        return {
            "method": self.method.name,
            **asdict(self.options),
            **asdict(batching.schedule),
            "seed": self.seed,
            "data": checksum,
            "workers": self.machine.team.size,
            "device": self.machine.device.type,
            "batches": f"{batching.kind}, {batching.sampler.size}",
            "exact validation": not batching.watcher.random,
        }

    def _batching(self, network: Network, inputs: Inputs, prepared: Any, plan: Plan) -> Batching:
        method, schedule, task = self.method, self.schedule, self.shape.task
        level, shown = task_for(task, network), self.visible(inputs)
        if shown is not inputs and any(isinstance(part, Tied) for part in network.modules()):
            raise InputError(f"{method.name} is tied to one graph, so it cannot be inductive.")
        visible: Any = prepared if shown is inputs else network.prepare(shown)
        size = schedule.batch_size or GRAPH_BATCH
        whole, watcher = (
            Sampler.exact(level, visible, size),
            Sampler.exact(level, prepared, EXACT_BATCH),
        )
        if level.divisible:
            if plan.obstacle:
                schedule = for_many_steps(schedule, self.steps(size), self.chosen)
            return Batching(whole, watcher, schedule, f"mini-batches of {size:,} {task}s")
        if schedule.batching == "sampled" and not network.blocks:
            raise InputError(f"{method.name} cannot be sampled. These can: sage, gcn, gat and gin.")
        at_once = Batching(
            whole, watcher, schedule, f"the full batch, which needs about {memory.spelt(plan.need)}"
        )
        if schedule.batching == "full" or not network.blocks:
            return at_once
        return self._sampled(network, visible, prepared, plan, watcher) or at_once

    def _sampled(
        self, network: Network, visible: Inputs, prepared: Inputs, plan: Plan, watcher: Sampler
    ) -> Batching | None:
        """None if nothing speaks for sampling."""
        method, schedule, task, device = (
            self.method,
            self.schedule,
            self.shape.task,
            self.machine.device,
        )
        fanouts = schedule.fanouts(network.blocks)
        size = schedule.batch_size or plan.node_batch(prepared.graph, fanouts)

        def neighbours(of: Inputs) -> Sampler:
            drawing = NeighborSampler(
                of.graph, fanouts, replace=schedule.replace, weighted=schedule.weighted
            )
            return Sampler.of_blocks(drawing, of, device, size)

        own = (
            method.sampler(self.options, network, visible, device, size) if method.sampler else None
        )
        reason = plan.obstacle or "the workers share each batch" * (self.machine.team.size > 1)
        if not (own or reason or schedule.batching == "sampled" or "fanout" in self.chosen):
            return None
        sampler = own or neighbours(visible)
        if plan.obstacle or not own:
            schedule = for_many_steps(schedule, self.steps(sampler.size), self.chosen)
        how = f"by {method.name}" if own else f"with fan-outs {', '.join(map(str, fanouts))}"
        summary = (
            f"sampled mini-batches of {sampler.size:,} {task.replace('link', 'node')}s, {how}"
            + f": {reason}" * bool(reason)
        )
        return Batching(
            sampler, neighbours(prepared) if plan.obstacle else watcher, schedule, summary
        )
