"""From a row for each node to a row for each graph."""

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Graph, Inputs, arrays
from vicinal.graph.arrays import beside
from vicinal.graph.derived import with_virtual_node
from vicinal.graph.inputs import take
from vicinal.nn.base import BatchNorm, Linear, mlp
from vicinal.ops.aggregation import Reduce


class Readout(nn.Module):
    """`forward(graph, x)` gives `width` columns for each graph of a batch."""

    width: int

    def prepare(self, inputs: Inputs) -> Inputs:
        """What the encoder should be run on."""
        return inputs


class Pool(Readout):
    """The sum, mean or maximum of a graph's rows; 0 for a graph with no nodes."""

    def __init__(self, width: int, reduce: Reduce = "sum") -> None:
        super().__init__()
        self.width, self.reduce = width, reduce

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return ops.segment_reduce(graph, x, self.reduce)


class GatedSum(Readout):
    """Li et al. 2016, as in Gilmer et al. 2017: `sum_v sigmoid(i(x_v)) * j(x_v)`, with MLPs i, j."""

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.gate, self.value = mlp([in_width, width, width]), mlp([in_width, width, width])

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return ops.segment_reduce(graph, self.gate(x).sigmoid() * self.value(x))


class FuzzyHistogram(Readout):
    """Kearnes et al. 2016. Each column's soft counts in 11 Gaussian bins, column by column.

    The bins suit standard normal values, so batch normalisation comes first unless `norm` is off.
    """

    _MEANS = 0.228, 0.468, 0.739, 1.080, 1.645
    _DEVIATIONS = 0.114, 0.118, 0.134, 0.170, 0.283

    def __init__(self, width: int, norm: bool = True) -> None:
        super().__init__()
        self.width, self.norm = 11 * width, BatchNorm(width) if norm else nn.Identity()

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        means = beside(x, [*(-mean for mean in self._MEANS[::-1]), 0, *self._MEANS])
        deviations = beside(x, [*self._DEVIATIONS[::-1], 0.114, *self._DEVIATIONS])
        # Bins lie along the middle axis, where PyTorch's softmax is vectorised.
        exponents = (self.norm(x)[:, None] - means[:, None]).square() * (
            -0.5 / deviations[:, None] ** 2
        )
        return ops.segment_reduce(graph, exponents.softmax(dim=1)).transpose(1, 2).flatten(1)


class FullyConnected(Readout):
    """Bruna et al. 2014: `relu(W [x_1 ; ... ; x_n] + b)`, for signals on one fixed graph.

    It depends on the order of the nodes, and every graph must have `nodes` of them.
    """

    def __init__(self, in_width: int, nodes: int, width: int) -> None:
        super().__init__()
        self.nodes, self.width, self.linear = nodes, width, Linear(nodes * in_width, width)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        sizes = np.diff(graph.offsets)
        if (sizes != self.nodes).any():
            raise InputError(
                f"The fully connected readout needs {self.nodes} nodes in every graph, but one has "
                f"{sizes[sizes != self.nodes][0]}. Use another, such as --set readout=sum."
            )
        return self.linear(x.reshape(graph.num_graphs, self.linear.in_features)).relu()


class VirtualNode(Readout):
    """Scarselli et al. 2009: the final state of one more node, which hears all the others.

    With `both_directions` they hear it too. The encoder needs one more input column, for nodes
    and for edges, which marks that node and its arcs.
    """

    def __init__(self, width: int, both_directions: bool = True) -> None:
        super().__init__()
        self.width, self.both_directions = width, both_directions

    def prepare(self, inputs: Inputs) -> Inputs:
        return with_virtual_node(inputs, self.both_directions)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        return take(x, graph.offsets[1:] - 1)


class Set2Set(Readout):
    """Vinyals, Bengio and Kudlur 2016. From `q* = 0`, repeat: `q = LSTM(q*)`, `r` is the mean of
    the rows under `softmax(x_i . q)`, and `q* = [q ; r]`.

    With `project`, the rows are first mapped linearly to that width, as in MPNN.
    """

    def __init__(self, in_width: int, steps: int = 3, project: int | None = None) -> None:
        super().__init__()
        inner = project or in_width
        self.project = Linear(in_width, inner) if project else nn.Identity()
        self.width, self.steps, self.lstm = 2 * inner, steps, nn.LSTMCell(2 * inner, inner)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        x, members = self.project(x), graph.membership
        out, state = x.new_zeros(graph.num_graphs, self.width), None
        for _ in range(self.steps):
            state = self.lstm(out, state)
            scores = ops.edge_dot(members, x, state[0])
            read = ops.aggregate(members, x, weight=ops.edge_softmax(members, scores))
            out = torch.cat([state[0], read], dim=1)
        return out


class SortPool(Readout):
    """Zhang et al. 2018. The `k` rows with the largest last column, side by side.

    Ties go to the column before, and so on. A smaller graph is padded with zeros after sorting.
    """

    def __init__(self, width: int, k: int) -> None:
        super().__init__()
        self.width, self.k = k * width, k

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        owner = graph.membership.targets
        fraction, exponent = np.frexp(arrays.as_array(x.flip(1).float()))
        # Values that differ only by rounding are ties, or node order would decide between them.
        keys = np.ldexp((fraction * 2**16).round(), exponent - 16)
        order = arrays.descending_rows(owner, keys)
        rank = np.arange(len(order)) - graph.offsets[owner]
        kept = rank < self.k
        slots = beside(x, (owner.astype(np.int64) * self.k + rank)[kept])
        out = x.new_zeros(graph.num_graphs * self.k, x.shape[1])
        return out.index_copy_(0, slots, take(x, order[kept])).view(graph.num_graphs, self.width)
