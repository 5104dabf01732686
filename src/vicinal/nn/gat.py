"""Graph attention."""

import torch
from torch import Tensor

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph, with_self_loops
from vicinal.nn.base import Conv, glorot, zero_bias


class GATConv(Conv):
    """Velickovic et al. 2018, "Graph Attention Networks".

    For each head, `z = W x` and `out_i = sum_j alpha_ij z_j + b`, where `alpha_ij` is the softmax
    over the neighbours and `i` itself of `leaky_relu(a_source . z_j + a_target . z_i)`.

    `out_width` is the width of the result: heads of `out_width / heads` columns side by side or,
    with `concat=False`, the mean of heads of `out_width` columns. `dropout` acts on `alpha`.
    Edge weights play no part.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
        slope: float = 0.2,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if heads < 1 or (concat and out_width % heads):
            raise InputError(f"A width of {out_width} cannot be shared equally by {heads} heads.")
        self.heads, self.dropout, self.slope = heads, dropout, slope
        self.average = not concat and heads > 1
        width = out_width // heads if concat else out_width
        self.weight, self.bias = glorot(heads * width, in_width), zero_bias(out_width, bias)
        self.source, self.target = glorot(heads, width), glorot(heads, width)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        # Folding each `a` into W gives the scores from x, with no further pass over z.
        by_head = self.weight.unflatten(0, (self.heads, -1))
        vectors = torch.stack([self.source, self.target])
        scoring = (vectors[..., None] * by_head).sum(2).flatten(0, 1)
        source, target = ops.linear(x, scoring).chunk(2, dim=1)
        out = ops.attention(
            with_self_loops(graph),
            ops.linear(x, self.weight),
            source,
            target[: graph.num_dst],
            slope=self.slope,
            dropout=self.dropout if self.training else 0,
            add=None if self.average else self.bias,
        )
        if not self.average:
            return out
        out = out.unflatten(1, (self.heads, -1)).mean(1)
        return out if self.bias is None else out + self.bias
