"""Dual graph convolution."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from vicinal.graph import Blocks, Features, Graph
from vicinal.graph.transforms import as_gcn_matrix
from vicinal.nn.gcn import GCNConv
from vicinal.nn.stack import Stack, StackOptions


class DGCN(Stack):
    """Zhuang and Ma 2018, "Dual Graph Convolutional Networks for Graph-Based Semi-Supervised
    Classification".

    A GCN that, in training, also runs with the same weights on `second_matrix(graph)`, such as
    `vicinal.sampling.ppmi`. `penalty` is then `w(t) mean_n |softmax(Za_n) - softmax(Zp_n)|^2`, with
    `w(t) = strength exp(-5 (1 - min(t / ramp, 1))^2)` after `t` training passes.
    """

    passes: Tensor

    def __init__(
        self,
        in_width: int,
        out_width: int,
        options: StackOptions,
        second_matrix: Callable[[Graph], Graph],
        strength: float = 1.0,
        ramp: int = 120,
    ) -> None:
        super().__init__(lambda a, b, last: GCNConv(a, b), in_width, out_width, options)
        self.second_matrix, self.strength, self.ramp, self.blocks = second_matrix, strength, ramp, 0
        self.register_buffer("passes", torch.zeros((), dtype=torch.long), persistent=False)
        self._disagreement: Tensor | float = 0.0

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        out = super().forward(graph, x)
        if self.training and self.strength and isinstance(graph, Graph):
            second = graph.derived(
                self.second_matrix, lambda: as_gcn_matrix(self.second_matrix(graph))
            )
            gap = _probabilities(out) - _probabilities(super().forward(second, x))
            rising = (-5 * (1 - self.passes / self.ramp).clamp(min=0) ** 2).exp()
            self._disagreement = rising * gap.square().sum(dim=1).mean()
            self.passes += 1
        return out

    def penalty(self) -> Tensor | float:
        disagreement, self._disagreement = self._disagreement, 0.0
        return self.strength * disagreement


def _probabilities(out: Tensor) -> Tensor:
    """Two classes have one column."""
    return (F.pad(out, (1, 0)) if out.shape[1] == 1 else out).softmax(dim=1)
