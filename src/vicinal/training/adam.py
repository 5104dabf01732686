"""Adam on PyTorch's fused kernel.

`torch.optim.Adam` imports the compiler when it is constructed, which takes over a second, and
its bookkeeping in each step costs as much as a small network's update.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from vicinal.training.schedule import Schedule


class Adam:
    def __init__(self, net: nn.Module, schedule: Schedule) -> None:
        self.parameters = [parameter for parameter in net.parameters() if parameter.requires_grad]
        self.clip, self._one = schedule.clip, torch.ones((), device=self.parameters[0].device)
        decayed = self.parameters
        if schedule.decayed == "first":
            decayed = [parameter for parameter in self.parameters if parameter.dim() > 1][:1]
        spared = [p for p in self.parameters if not any(p is other for other in decayed)]
        self.groups = [(_with_state(decayed), schedule.weight_decay), (_with_state(spared), 0.0)]
        self.averaging, self._steps = schedule.averaging, torch.zeros(())
        self.averages = [p.detach().clone() for p in self.parameters if self.averaging]

    @property
    def state(self) -> list[torch.Tensor]:
        moments = [part for group, _ in self.groups for _, *own in group for part in own]
        return [*moments, *self.averages, self._steps] if self.averaging else moments

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the moving averages, if there are any, in the parameters' place for a while."""

        def swap() -> None:
            for parameter, average in zip(self.parameters, self.averages, strict=False):
                parameter.data, average.data = average.data, parameter.data

        swap()
        try:
            yield
        finally:
            swap()

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Apply the gradients, then clear them."""
        if self.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        for group, decay in self.groups:
            if used := [(p, grad, *rest) for p, *rest in group if (grad := p.grad) is not None]:
                parameters, grads, means, squares, steps = map(list, zip(*used, strict=True))
                torch._foreach_add_(steps, [self._one] * len(steps))
                torch._fused_adam_(
                    parameters, grads, means, squares, [], steps,
                    lr=lr, beta1=0.9, beta2=0.999, weight_decay=decay, eps=1e-8,
                    amsgrad=False, maximize=False,
                )  # fmt: skip
        for parameter in self.parameters:
            parameter.grad = None
        if self.averaging:
            # Early averages forget faster, so that the first weights do not linger.
            share = max(1 - self.averaging, 9 / (10 + float(self._steps.add_(1))))
            torch._foreach_lerp_(self.averages, [p.data for p in self.parameters], share)


def _with_state(parameters: list[nn.Parameter]) -> list[tuple[torch.Tensor, ...]]:
    """Each has its two moments, and counts its own steps, since a batch may not reach it."""
    return [
        (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
        for p in parameters
    ]
