"""Atwood and Towsley 2016, "Diffusion-Convolutional Neural Networks"."""

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, Inputs, SparseRows, mean_normalised
from vicinal.graph.derived import require_room, to_scipy
from vicinal.graph.sparse import dense, matrix_of
from vicinal.nn.base import Conv, Dropout, Linear, glorot, zero_bias
from vicinal.nn.network import ItemRows, Preprocessed


def diffuse(graph: Graph, x: Features, hops: int) -> Features:
    """`[X, P X, ..., P^hops X]` with `P = D^-1 A`. Constant sparse features stay sparse."""
    if not isinstance(x, SparseRows) or x.values.requires_grad:
        powers = [dense(x)]
        for _ in range(hops):
            powers.append(ops.aggregate(graph, powers[-1], "mean"))
        return torch.cat(powers, dim=1)
    import numpy as np
    import scipy.sparse as sp

    step = to_scipy(mean_normalised(graph))
    terms = [matrix_of(x)]
    for _ in range(hops):
        require_room(
            np.minimum((step != 0) @ np.diff(terms[-1].indptr), x.width).sum(), "The diffusion"
        )
        terms.append((step @ terms[-1]).astype(terms[0].dtype))
    return SparseRows.of(sp.hstack(terms, "csr")).to(x.values)


class DiffusionHead(nn.Module):
    """`f(tanh(Wc * M) Wd + b)`: one weight for each hop and feature, then a dense layer.

    `f` is `tanh` in the paper. That bounds the logits, so here it is left out unless `bounded`.
    """

    def __init__(
        self, width: int, out_width: int, bounded: bool = False, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.weight, self.bounded = nn.Parameter(0.01 * torch.randn(width)), bounded
        self.dropout, self.dense = Dropout(dropout), Linear(width, out_width)

    def forward(self, diffused: Tensor) -> Tensor:
        out = self.dense(self.dropout((self.weight * diffused).tanh()))
        return out.tanh() if self.bounded else out


class Diffusion(Preprocessed):
    """The diffusion as an encoder, which has no parameters. The graph variant reads out its mean."""

    def __init__(self, in_width: int, hops: int) -> None:
        super().__init__()
        self.hops, self.width, self.head = hops, (hops + 1) * in_width, nn.Identity()

    def prepare(self, inputs: Inputs) -> Inputs:
        return Inputs(inputs.graph, diffuse(inputs.graph, inputs.x, self.hops))

    def embedding_of(self, prepared: Inputs) -> Tensor:
        return dense(prepared.x)


class DCNN(Preprocessed):
    """The node variant. After the diffusion each node stands alone, so it trains in mini-batches."""

    itemwise = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        hops: int = 2,
        bounded: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.hops, self.width = hops, (hops + 1) * in_width
        self.head = DiffusionHead(self.width, out_width, bounded, dropout)

    def prepare(self, inputs: Inputs) -> ItemRows:
        return ItemRows(diffuse(inputs.graph, inputs.x, self.hops))

    def embedding_of(self, prepared: ItemRows) -> Tensor:
        return dense(prepared.x)


class PowerConv(Conv):
    """The power layer, `out = P^hops X W^T + b`, on a whole graph."""

    sparse_input, local = True, False

    def __init__(self, in_width: int, out_width: int, hops: int = 2, bias: bool = True) -> None:
        super().__init__()
        self.hops, self.weight, self.bias = (
            hops,
            glorot(out_width, in_width),
            zero_bias(out_width, bias),
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        out = ops.linear(x, self.weight)
        for _ in range(self.hops):
            out = ops.aggregate(graph, out, "mean")
        return out if self.bias is None else out + self.bias
