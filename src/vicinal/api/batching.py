"""Decide how one method's training is cut into batches, and say so."""

from collections.abc import Collection
from typing import Any, NamedTuple

from vicinal import memory
from vicinal.errors import InputError
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.methods import Method
from vicinal.nn import Network
from vicinal.sampling import NeighborSampler
from vicinal.tasks import task_for
from vicinal.training import Sampler, Schedule
from vicinal.training.plan import EXACT_BATCH, GRAPH_BATCH, Plan, for_many_steps
from vicinal.training.runtime import Machine


class Batching(NamedTuple):
    """The samplers for training and for validation, and the schedule that suits them."""

    sampler: Sampler
    watcher: Sampler
    schedule: Schedule
    summary: str

    @property
    def kind(self) -> str:
        return "sampled" if self.sampler.random else "batches" if self.sampler.size else "full"


def choose(
    method: Method,
    options: Any,
    schedule: Schedule,
    chosen: Collection[str],
    *,
    network: Network,
    inputs: Inputs,
    prepared: Any,
    task: str,
    train_count: int,
    held_out: Array,
    plan: Plan,
    machine: Machine,
) -> Batching:
    """`chosen` names the settings that the user gave, which stay as they are."""
    level, device, visible = task_for(task, network), machine.device, prepared
    if schedule.inductive and task != "graph":
        visible = network.prepare(inputs.apart_from(held_out))
    size = schedule.batch_size or GRAPH_BATCH
    whole, watcher = (
        Sampler.exact(level, visible, size),
        Sampler.exact(level, prepared, EXACT_BATCH),
    )
    if level.divisible:
        return Batching(whole, watcher, schedule, f"mini-batches of {size:,} {task}s")
    if schedule.batching == "sampled" and not network.blocks:
        raise InputError(f"{method.name} cannot be sampled. These can: sage, gcn, gat and gin.")
    at_once = f"the full batch, which needs about {memory.spelt(plan.need)}"
    if schedule.batching == "full" or not network.blocks:
        return Batching(whole, watcher, schedule, at_once)

    fanouts = schedule.fanouts(network.blocks)
    size = schedule.batch_size or plan.node_batch(prepared.graph, fanouts)

    def neighbours(of: Inputs) -> Sampler:
        blocks = NeighborSampler(
            of.graph, fanouts, replace=schedule.replace, weighted=schedule.weighted
        )
        return Sampler.of_blocks(blocks, of, device, size)

    own = method.sampler(options, network, visible, device, size) if method.sampler else None
    reason = plan.obstacle or ("the workers share each batch" if machine.team.size > 1 else "")
    asked = schedule.batching == "sampled" or "fanout" in chosen
    if not (own or reason or asked):
        return Batching(whole, watcher, schedule, at_once)
    sampler = own or neighbours(visible)
    if plan.obstacle or not own:
        schedule = for_many_steps(schedule, -(-train_count // sampler.size), chosen)
    how = f"by {method.name}" if own else f"with fan-outs {', '.join(map(str, fanouts))}"
    summary = f"sampled mini-batches of {sampler.size:,} {task}s, {how}" + f": {reason}" * bool(
        reason
    )
    return Batching(sampler, neighbours(prepared) if plan.obstacle else watcher, schedule, summary)
