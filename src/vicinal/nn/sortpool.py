"""Zhang, Cui, Neumann and Chen 2018, "An End-to-End Deep Learning Architecture for Graph
Classification"."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal.graph import Inputs
from vicinal.nn.base import Linear, mlp
from vicinal.nn.network import Preprocessed
from vicinal.nn.readouts import SortPool
from vicinal.nn.sage import SAGEConv


class DGCNN(Preprocessed):
    """Layers of `tanh((D + I)^-1 (A + I) Z W + b)`, the last of one column; `SortPool` of them all
    side by side; then a convolution of each row, max pooling by 2, a convolution of kernel 5 and
    a dense layer. `k` must be at least 10."""

    def __init__(
        self,
        in_width: int,
        out_width: int,
        k: int = 30,
        hidden: int = 32,
        layers: int = 4,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        widths = [in_width, *[hidden] * (layers - 1), 1]
        self.convs = nn.ModuleList(SAGEConv(a, b, "gcn") for a, b in pairwise(widths))
        self.sort, self.by_row = SortPool(sum(widths[1:]), k), Linear(sum(widths[1:]), 16)
        self.along, self.width = nn.Conv1d(16, 32, 5), 32 * (k // 2 - 4)
        self.head = mlp([self.width, 128, out_width], dropout)

    def embedding_of(self, prepared: Inputs) -> Tensor:
        graph, states = prepared.graph, [prepared.x]
        for conv in self.convs:
            states.append(conv(graph, states[-1]).tanh())
        rows = self.sort(graph, torch.cat(states[1:], dim=1)).view(-1, self.by_row.in_features)  # type: ignore[arg-type]
        sequence = self.by_row(rows).relu().view(graph.num_graphs, self.sort.k, 16).transpose(1, 2)
        return self.along(F.max_pool1d(sequence, 2)).relu().flatten(1)
