"""Graph convolution."""

from torch import Tensor

from vicinal.graph import Features, Graph, gcn_normalised
from vicinal.nn.base import Conv, glorot, propagate, zero_bias


class GCNConv(Conv):
    """Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    `out = S X W^T + b`, with `S = (D + I)^-1/2 (A + I) (D + I)^-1/2`.

    Edge weights are the entries of `A`, and must not be negative. A self loop that is already
    there keeps its weight and is not added again. On a directed graph, `D` holds in-degrees.
    """

    sparse_input = True

    def __init__(self, in_width: int, out_width: int, bias: bool = True) -> None:
        super().__init__()
        self.weight, self.bias = glorot(out_width, in_width), zero_bias(out_width, bias)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return propagate(gcn_normalised(graph), x, self.weight, self.bias)
