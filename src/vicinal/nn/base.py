"""What every layer is built from."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph
from vicinal.graph.sparse import is_sparse
from vicinal.ops.aggregation import aggregate_constant
from vicinal.ops.gin import NormedLayer


class Conv(nn.Module):
    """A layer: `forward(graph, x, edge_attr=None)` maps a row for each source to one for each target.

    A layer that does not use edge features ignores `edge_attr`. A stack gives `SparseRows` only
    to a layer that sets `sparse_input`; any other gets a dense tensor. A layer that ends in batch
    normalisation and ReLU of its own sets `activated`, and the stack adds no second pair. One that
    never looks at the arcs clears `reads_graph`.
    """

    sparse_input: ClassVar[bool] = False
    reads_graph: ClassVar[bool] = True
    activated = False


class Linear(nn.Linear):
    """`torch.nn.Linear` on the fused kernels, for dense or sparse rows."""

    def forward(self, x: Features) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class BatchNorm(nn.Module):
    """Batch normalisation of rows, which also takes a batch of one, with ReLU fused if asked."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int, relu: bool = False) -> None:
        super().__init__()
        self.relu = relu
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        running = self.running_mean, self.running_var
        return ops.batch_norm(
            x, self.weight, self.bias, *running, training=self.training, relu=self.relu
        )

    def after(self, linear: Linear) -> NormedLayer:
        return NormedLayer(
            linear.weight, self.weight, self.bias, self.running_mean, self.running_var
        )


class Dropout(nn.Dropout):
    """`torch.nn.Dropout` on the fused kernel."""

    def forward(self, x: Tensor) -> Tensor:
        return ops.dropout(x, self.p if self.training else 0)


def required_edges(layer: nn.Module, edge_attr: Tensor | None) -> Tensor:
    if edge_attr is None:
        raise InputError(
            f"This {type(layer).__name__} was built for edge features: pass edge_attr."
        )
    return edge_attr


def glorot(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))


def zero_bias(width: int, wanted: bool) -> nn.Parameter | None:
    return nn.Parameter(torch.zeros(width)) if wanted else None


def propagate(graph: Graph, x: Features, weight: Tensor, add: Tensor | None = None) -> Tensor:
    """`A X W^T + add`, multiplied in the order that gathers the fewest columns."""
    outputs, inputs = weight.shape
    if isinstance(x, Tensor) and not is_sparse(x):
        # Aggregating constant features first spares the backward pass its aggregation.
        spared = torch.is_grad_enabled() and not x.requires_grad
        # In a block, it also leaves far fewer rows to multiply.
        if inputs < outputs * (2 if spared else 1) or graph.num_src > 2 * graph.num_dst:
            return ops.linear(
                (aggregate_constant if spared else ops.aggregate)(graph, x), weight, add
            )
    return ops.aggregate(graph, ops.linear(x, weight), add=add)


def mlp(widths: Sequence[int], dropout: float = 0.0) -> nn.Sequential:
    """Linear layers through these widths, with ReLU between them and dropout before the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, Dropout(dropout), Linear(widths[-2], widths[-1]))


def spread(graph: Graph, rows: Tensor) -> Tensor:
    """Each graph's row, repeated for every one of its nodes."""
    return rows.index_select(0, graph.membership.tensor("targets", rows.device, torch.long))


def edge_features(graph: Graph, edge_attr: Tensor | None, like: Tensor) -> Tensor:
    """The given features, or a matrix with a row for each edge and no columns."""
    return like.new_zeros(graph.num_edges, 0) if edge_attr is None else edge_attr
