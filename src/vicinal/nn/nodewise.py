"""The layer that ignores the graph."""

from torch import Tensor

from vicinal.graph import Features, Graph
from vicinal.graph.sparse import first_rows
from vicinal.nn.base import Conv, Linear


class NodewiseLinear(Conv):
    """`out_v = W x_v + b`. A stack of these is the no-graph baseline."""

    sparse_input, reads_graph = True, False

    def __init__(self, in_width: int, out_width: int, bias: bool = True) -> None:
        super().__init__()
        self.linear = Linear(in_width, out_width, bias)

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.linear(first_rows(x, graph.num_dst))
