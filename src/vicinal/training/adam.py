"""Adam on PyTorch's fused kernel.

`torch.optim.Adam` imports the compiler when it is constructed, which takes over a second.
"""

import torch
from torch import nn
from torch.optim.adam import adam

from vicinal.training.schedule import Schedule


class Adam:
    def __init__(self, net: nn.Module, schedule: Schedule) -> None:
        self.parameters = [parameter for parameter in net.parameters() if parameter.requires_grad]
        self.clip = schedule.clip
        decayed = self.parameters
        if schedule.decayed == "first":
            decayed = [parameter for parameter in self.parameters if parameter.dim() > 1][:1]
        spared = [p for p in self.parameters if not any(p is other for other in decayed)]
        self.groups = [(decayed, schedule.weight_decay), (spared, 0.0)]
        self.state = {
            p: (torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in self.parameters
        }

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Apply the gradients, then clear them."""
        if self.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.clip)
        for group, decay in self.groups:
            if used := [parameter for parameter in group if parameter.grad is not None]:
                grads = [parameter.grad for parameter in used if parameter.grad is not None]
                means, squares, steps = map(
                    list, zip(*map(self.state.__getitem__, used), strict=True)
                )
                adam(
                    used, grads, means, squares, [], steps,  # type: ignore[arg-type]
                    fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=lr, weight_decay=decay,
                    eps=1e-8, maximize=False,
                )  # fmt: skip
        for parameter in self.parameters:
            parameter.grad = None
