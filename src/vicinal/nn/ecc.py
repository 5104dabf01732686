"""Filters that are generated from edge features."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vicinal import ops
from vicinal.graph import Features, Graph, arrays, mean_normalised, unweighted, with_self_loops
from vicinal.graph.arrays import Array
from vicinal.graph.derived import looped_edges
from vicinal.graph.inputs import take
from vicinal.graph.sparse import dense, is_sparse
from vicinal.nn.base import Conv, Linear, edge_features, zero_bias
from vicinal.ops.backend import remembered

Messages = Callable[[Features], Tensor]
"""From the nodes' states to the sum of the messages that each receives."""

_MOST_DISTINCT_ROWS = 128
# Smaller graphs are batches, which are seen only once.
_REMEMBERED_EDGES = 5_000


class EdgeNetwork(nn.Module):
    """`m_i = sum over arcs j -> i of x_j A(e_ji)`, where an MLP `A` emits a matrix.

    With no `hidden` layers and no `bias`, one-hot features choose one matrix for each type. No
    matrix is built for each edge: there is one for each distinct row of features or, if those are
    many, the MLP's last layer is applied after the sum, as it is linear.
    """

    def __init__(
        self,
        edge_width: int,
        in_width: int,
        out_width: int,
        hidden: Sequence[int] = (),
        bias: bool = True,
    ) -> None:
        super().__init__()
        widths = [edge_width, *hidden]
        self.layers = nn.ModuleList(map(Linear, widths[:-1], widths[1:]))
        self.bias, bases = bias, widths[-1] + bias
        bound = (3 / (in_width * max(1, bases / 4))) ** 0.5
        self.bases = nn.Parameter(torch.empty(bases, in_width, out_width).uniform_(-bound, bound))

    def shares(self, edge_attr: Tensor) -> Tensor:
        """How much of each basis matrix an edge's matrix holds."""
        for layer in self.layers:
            edge_attr = layer(edge_attr).relu()
        return F.pad(edge_attr, (0, 1), value=1) if self.bias else edge_attr

    def matrices(self, edge_attr: Tensor) -> Tensor:
        flat = self.shares(edge_attr) @ self.bases.flatten(1)
        return flat.unflatten(1, self.bases.shape[1:])

    def on(self, graph: Graph, edge_attr: Tensor, sparse: bool = False) -> Messages:
        """The work that does not depend on the states is done once, for any number of steps."""
        if not sparse and (grouped := group_edges(graph, edge_attr)):
            matrices = self.matrices(grouped.rows)
            return lambda x: ops.typed_aggregate(grouped.edges, dense(x), matrices)
        shares = self.shares(edge_attr)
        return lambda x: ops.mixed_aggregate(graph, x, shares, self.bases)


class Grouped(NamedTuple):
    """The distinct rows of edge features, and the arcs grouped by which they have."""

    rows: Tensor
    edges: ops.TypedEdges


def group_edges(graph: Graph, edge_attr: Tensor, both_ways: bool = False) -> Grouped | None:
    """None if the distinct rows are many, or want gradients. For `both_ways`, see `TypedEdges`."""
    if edge_attr.requires_grad:
        return None
    values = arrays.as_array(edge_attr.to(torch.promote_types(edge_attr.dtype, torch.float32)))

    def group() -> tuple[Array, ops.TypedEdges | None]:
        first, kinds = arrays.distinct_rows(values)
        few = len(first) <= _MOST_DISTINCT_ROWS
        return first, ops.TypedEdges(graph, kinds, len(first), both_ways) if few else None

    if graph.num_edges < _REMEMBERED_EDGES:
        first, edges = group()
    else:
        words = np.ascontiguousarray(values).view(np.float32)
        first, edges = remembered(graph, (group_edges, both_ways), [words], group)
    return None if edges is None else Grouped(take(edge_attr, first), edges)


class ECConv(Conv):
    """Simonovsky and Komodakis 2017, "Dynamic Edge-Conditioned Filters in Convolutional Neural
    Networks on Graphs".

    `out_i = mean over j in N(i) and i of F(e_ji) x_j + b`, where the MLP `F` emits a matrix. The
    self loop's features are zero, but for a column of its own. Edge weights play no part.
    """

    sparse_input = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        edge_width: int = 0,
        hidden: Sequence[int] = (32,),
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.edge_width, self.bias = edge_width, zero_bias(out_width, bias)
        # With no edge features there are two labels, for which two free matrices are exact.
        self.filters = EdgeNetwork(
            edge_width + 1, in_width, out_width, hidden if edge_width else ()
        )

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        given = edge_features(graph, edge_attr if self.edge_width else None, self.filters.bases)
        looped = mean_normalised(unweighted(with_self_loops(graph)))
        out = self.filters.on(looped, looped_edges(graph, given), is_sparse(x))(x)
        return out if self.bias is None else out + self.bias
