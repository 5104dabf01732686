"""Xu et al. 2018, "Representation Learning on Graphs with Jumping Knowledge Networks"."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import torch
from torch import Tensor, nn

Jump = Literal["concat", "max", "lstm"]


class JumpingKnowledge(nn.Module):
    """Combine each node's states from several layers.

    `concat` puts them side by side, and `max` takes their maximum. `lstm` is their mean under a
    softmax of scores, which a bidirectional LSTM over the layers gives.
    """

    def __init__(self, mode: Jump, width: int = 0, layers: int = 0) -> None:
        super().__init__()
        self.mode = mode
        if mode == "lstm":
            size = max(1, layers * width // 2)
            self.lstm, self.score = nn.LSTM(width, size, bidirectional=True), nn.Linear(2 * size, 1)

    def forward(self, states: Sequence[Tensor]) -> Tensor:
        if self.mode == "concat":
            return torch.cat(list(states), dim=1)
        if self.mode == "max":
            return reduce(torch.maximum, states)
        stacked = torch.stack(list(states))
        return (self.score(self.lstm(stacked)[0]).softmax(dim=0) * stacked).sum(dim=0)
