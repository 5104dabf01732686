"""Adam on PyTorch's fused kernel.

`torch.optim.Adam` imports the compiler when it is constructed, which takes over a second, and
its bookkeeping in each step costs as much as a small network's update.
"""

import torch
from torch import nn

from vicinal.training.schedule import Schedule


class Adam:
    def __init__(self, net: nn.Module, schedule: Schedule) -> None:
        self.parameters = [parameter for parameter in net.parameters() if parameter.requires_grad]
        self.clip = schedule.clip
        decayed = self.parameters
        if schedule.decayed == "first":
            decayed = [parameter for parameter in self.parameters if parameter.dim() > 1][:1]
        spared = [p for p in self.parameters if not any(p is other for other in decayed)]
        self.groups = [
            (_with_moments(decayed), schedule.weight_decay),
            (_with_moments(spared), 0.0),
        ]
        self.steps = torch.zeros((), device=self.parameters[0].device)

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Apply the gradients, then clear them."""
        if self.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        self.steps += 1
        for group, decay in self.groups:
            if used := [(p, grad, *rest) for p, *rest in group if (grad := p.grad) is not None]:
                parameters, grads, means, squares = map(list, zip(*used, strict=True))
                torch._fused_adam_(
                    parameters, grads, means, squares, [], [self.steps] * len(used),
                    lr=lr, beta1=0.9, beta2=0.999, weight_decay=decay, eps=1e-8,
                    amsgrad=False, maximize=False,
                )  # fmt: skip
        for parameter in self.parameters:
            parameter.grad = None


def _with_moments(parameters: list[nn.Parameter]) -> list[tuple[torch.Tensor, ...]]:
    return [(each, torch.zeros_like(each), torch.zeros_like(each)) for each in parameters]
