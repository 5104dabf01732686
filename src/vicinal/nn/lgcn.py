"""Gao, Wang and Ji 2018, "Large-Scale Learnable Graph Convolutional Networks"."""

from functools import partial

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Blocks, Features, Graph, gcn_normalised, unweighted
from vicinal.graph.sparse import as_features, dense, first_rows
from vicinal.nn.base import BatchNorm, Conv, Dropout, Linear
from vicinal.nn.gcn import GCNConv
from vicinal.nn.network import Network, Sweep
from vicinal.nn.stack import steps_of


class LGCL(Conv):
    """A node's row on top of its neighbours' `k` largest values in each column, then unpadded
    1-D convolutions that shrink those `k + 1` rows to one.

    Args:
        two_kernels: The authors' two convolutions, with dropout before each, rather than one.
        scaled: Select as the authors' code does, from `S_ij x_j` over all nodes, where `S` is
            GCN's matrix. The node itself competes, and the others count as zeros.
    """

    def __init__(
        self,
        in_width: int,
        out_width: int,
        k: int = 8,
        two_kernels: bool = False,
        scaled: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.k, self.scaled, self.dropout = k, scaled, Dropout(dropout)
        self.kernels = [(k + 1) // 2 + 1, k // 2 + 1] if two_kernels else [k + 1]
        widths = [in_width, *[(in_width + out_width) // 2] * two_kernels, out_width]
        self.convs = nn.ModuleList(
            Linear(kernel * inputs, outputs)
            for kernel, inputs, outputs in zip(self.kernels, widths, widths[1:], strict=False)
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        x = dense(x)
        if self.scaled:
            largest = ops.activate(ops.top_k(gcn_normalised(graph), x, self.k))
        else:
            largest = ops.top_k(unweighted(graph), x, self.k)
        grid = torch.cat([dense(first_rows(x, graph.num_dst))[:, None], largest], dim=1)
        for kernel, conv in zip(self.kernels, self.convs, strict=True):
            grid = _convolve(self.dropout(grid), conv, kernel)
        return grid[:, 0]


def _convolve(grid: Tensor, conv: nn.Module, kernel: int) -> Tensor:
    """A short convolution as one product with a banded matrix, which spares copying windows."""
    assert isinstance(conv, Linear)
    _, length, width = grid.shape
    outputs = length - kernel + 1
    bands = [
        nn.functional.pad(conv.weight, (p * width, (outputs - 1 - p) * width))
        for p in range(outputs)
    ]
    out = ops.linear(grid.flatten(1), torch.cat(bands), conv.bias.repeat(outputs))
    return out.unflatten(1, (outputs, -1))


class LGCN(Network):
    """A GCN embedding, `depth` LGCLs whose normalised outputs join their inputs, and a GCN layer
    that gives the outputs. It takes `depth + 2` blocks, or one fewer as an encoder."""

    def __init__(
        self,
        in_width: int,
        out_width: int | None,
        embedding: int = 32,
        channels: int = 8,
        depth: int = 2,
        dropout: float = 0.5,
        *,
        k: int = 8,
        two_kernels: bool = False,
        scaled: bool = False,
    ) -> None:
        super().__init__()
        widths = [embedding + layer * channels for layer in range(depth + 1)]
        self.rate, self.width, self.embedding = dropout, widths[-1], GCNConv(in_width, embedding)
        self.layers = nn.ModuleList(
            LGCL(w, channels, k, two_kernels, scaled, dropout) for w in widths[:-1]
        )
        self.norms = nn.ModuleList(BatchNorm(channels) for _ in range(depth))
        self.last = None if out_width is None else GCNConv(self.width, out_width)
        self.blocks = depth + 1 + (self.last is not None)

    def _widened(self, place: int, graph: Graph, h: Tensor, edge_attr: None = None) -> Tensor:
        new = self.norms[place](self.layers[place](graph, h))
        return torch.cat([dense(first_rows(h, graph.num_dst)), new], dim=1)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        h = sweep.across(self.embedding, x)
        for place in range(len(self.layers)):
            h = sweep.across(partial(self._widened, place), h)
        return h if embed or self.last is None else sweep.across(self.last, h)

    def _run(self, graph: Graph | Blocks, x: Features, classify: bool) -> Tensor:
        graphs = [step[0] for step in steps_of(graph, None, self.blocks)]
        rate = self.rate if self.training else 0
        h = self.embedding(graphs[0], ops.dropout(as_features(x), rate))
        for place in range(len(self.layers)):
            h = self._widened(place, graphs[place + 1], h)
        if classify and self.last is not None:
            return self.last(graphs[-1], ops.dropout(h, rate))
        return dense(first_rows(h, graphs[-1].num_dst))

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return self._run(graph, x, classify=True)

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self._run(graph, x, classify=False)
