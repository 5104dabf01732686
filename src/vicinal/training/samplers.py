"""Turn items into batches. The whole graph is the trivial case."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from vicinal import kernels
from vicinal.graph import Inputs
from vicinal.graph.arrays import Array
from vicinal.sampling import BlockSampler
from vicinal.tasks import Batch, Task
from vicinal.tasks.levels import even_groups
from vicinal.training.team import ALONE, Team

_LEAST_ITEMS_AHEAD = 64


@dataclass(frozen=True)
class Sampler:
    """
    Attributes:
        draw: Makes the batch of some items, with a key that fixes whatever it draws.
        size: The most items in a batch; 0 for all of them.
        random: Whether it draws anything.
        ahead: Whether a batch can be made while the one before it trains.
    """

    draw: Callable[[Array, int], Batch]
    size: int
    random: bool = True
    ahead: bool = True

    @classmethod
    def exact(cls, task: Task, prepared: Any, size: int) -> "Sampler":
        size *= task.divisible
        return cls(lambda items, key: task.batch(prepared, items), size, False, False)

    @classmethod
    def of_blocks(
        cls, blocks: BlockSampler, inputs: Inputs, device: torch.device, size: int
    ) -> "Sampler":
        return cls(
            lambda items, key: Batch(inputs.around(blocks.sample(items, key), device), items), size
        )

    def batches(
        self, items: Array, rng: np.random.Generator, team: Team = ALONE
    ) -> Iterator[Batch | None]:
        """This process's share of each batch, in order; None where that is empty."""

        def share(group: Array, key: int) -> Batch | None:
            return self.draw(own, key) if len(own := team.share(group)) else None

        groups = even_groups(items, self.size or max(len(items), 1))
        keys = rng.integers(2**63, size=len(groups)).tolist() if self.random else [0] * len(groups)
        jobs = [partial(share, *pair) for pair in zip(groups, keys, strict=True)]
        worthwhile = self.ahead and len(jobs) > 1 and self.size >= _LEAST_ITEMS_AHEAD
        return (
            one_ahead(jobs) if worthwhile and has_spare_processor(team) else (job() for job in jobs)
        )


def has_spare_processor(team: Team) -> bool:
    """Without one, a helper thread only holds up the kernels' threads, which wait for each other."""
    usable = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return torch.cuda.is_initialized() or usable > torch.get_num_threads() * team.local_size


def one_ahead(jobs: list[Any]) -> Iterator[Any]:
    """The jobs' results, each made on another thread while the one before it is in use."""
    threads = max(1, torch.get_num_threads() // 4)
    with ThreadPoolExecutor(1, "sampler", kernels.cpu.limit_this_thread, (threads,)) as helper:
        result = jobs[0]()
        for job in jobs[1:]:
            coming = helper.submit(job)
            yield result
            result = coming.result()
    yield result
