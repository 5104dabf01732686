"""The processes that share a job, and what they exchange. One process is a team too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn

from vicinal.errors import InputError
from vicinal.graph.arrays import Array

T = TypeVar("T")


class WorkerLost(InputError):
    """Another process of the team has stopped."""


@contextmanager
def needing_peers() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0][:160]
        raise WorkerLost(
            f"Another worker has stopped or cannot be reached ({cause}). If training had begun, "
            "run the same command with --resume."
        ) from None


@dataclass(frozen=True)
class Team:
    """Every process holds the whole data and the same weights, and does its share of each batch.

    Attributes:
        local_rank, local_size: The same as `rank` and `size`, among those on this machine.
    """

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    group: Any = None

    @property
    def leads(self) -> bool:
        """Whether this is the one process that reports and writes."""
        return self.rank == 0

    def share(self, items: Array) -> Array:
        """This process's run of some items. It may be empty."""
        return items if self.size == 1 else np.array_split(items, self.size)[self.rank]

    def gather(self, work: Callable[[], T]) -> list[T]:
        """What `work` gives in each process. If it refuses its input in one, all raise that."""
        if self.size == 1:
            return [work()]
        results: list[Any] = [None] * self.size
        try:
            own: Any = work()
        except InputError as error:
            own = error
        with needing_peers():
            dist.all_gather_object(results, own, self.group)
        for result in results:
            if isinstance(result, InputError):
                raise result
        return results

    def lead(self, work: Callable[[], T]) -> T:
        """What `work` gives in the leader, which alone runs it."""
        return self.gather(lambda: work() if self.leads else None)[0]  # type: ignore[return-value]

    def map(self, work: Callable[[Any], T], jobs: Sequence[Any]) -> Iterator[T]:
        """Deal out the jobs in rounds. Every process gets every result, in order."""
        for start in range(0, len(jobs), self.size):
            own = jobs[start + self.rank : start + self.rank + 1]
            for results in self.gather(lambda own=own: list(map(work, own))):  # type: ignore[misc]
                yield from results

    def _add_up(self, tensors: list[Tensor]) -> list[Tensor]:
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        with needing_peers():
            dist.all_reduce(flat, group=self.group)
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]

    def average_gradients(self, parameters: list[nn.Parameter], weight: float) -> None:
        """Give every process the gradient of the joined batch, from those of its parts' mean losses.

        `weight` counts the terms of this process's loss, and is 0 if it had none.
        """
        if self.size == 1:
            return
        own = [torch.zeros_like(p) if p.grad is None else p.grad * weight for p in parameters]
        counts = own[0].new_tensor([weight, *(p.grad is not None for p in parameters)])
        *sums, counts = self._add_up([*own, counts])
        total, *reached = counts.tolist()
        for parameter, summed, used in zip(parameters, sums, reached, strict=True):
            parameter.grad = summed / max(total, 1) if used else None

    @torch.no_grad()
    def average_buffers(self, net: nn.Module) -> None:
        """Make running statistics, which each process takes from its own share, the same in all."""
        buffers = [each for each in net.buffers() if each.is_floating_point()]
        for buffer in buffers if self.size > 1 else []:
            with needing_peers():
                dist.all_reduce(buffer, group=self.group)
            buffer /= self.size

    def require_agreement(self, job: dict[str, Any]) -> None:
        first, *others = self.gather(lambda: job)
        for rank, other in enumerate(others, 1):
            if differing := [name for name in first if first[name] != other[name]]:
                raise InputError(
                    f"Workers 0 and {rank} differ in {', '.join(differing)}. Give every machine "
                    "the same data and the same command."
                )


ALONE = Team()
