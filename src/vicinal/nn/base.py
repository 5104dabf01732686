"""What every layer is built from."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph
from vicinal.graph.arrays import Array
from vicinal.graph.sparse import is_sparse
from vicinal.ops.aggregation import aggregate_constant
from vicinal.ops.gin import NormedLayer


class Conv(nn.Module):
    """A layer: `forward(graph, x, edge_attr=None)` maps a row for each source to one for each target.

    A layer that does not use edge features ignores `edge_attr`. A stack gives `SparseRows` only
    to a layer that sets `sparse_input`; any other gets a dense tensor. A layer that ends in batch
    normalisation and ReLU of its own sets `activated`, and the stack adds no second pair. One that
    never looks at the arcs clears `reads_graph`, and one that reaches past a node's neighbours, and
    so cannot run on blocks, clears `local`.
    """

    sparse_input: ClassVar[bool] = False
    reads_graph: ClassVar[bool] = True
    local: ClassVar[bool] = True
    activated = False


class Fitted(nn.Module):
    """Its own tensors take their shapes from data, and so from a state that is loaded."""

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, own in (
            *self.named_parameters(recurse=False),
            *self.named_buffers(recurse=False),
        ):
            if prefix + name in state and state[prefix + name].shape != own.shape:
                own.data = own.new_empty(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *rest)

    def fill(self, name: str, values: Array) -> None:
        own = getattr(self, name)
        with torch.inference_mode(False):
            own.data = torch.tensor(values, dtype=own.dtype, device=own.device)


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


def _is_constant(x: Tensor) -> bool:
    return torch.is_grad_enabled() and not x.requires_grad


def gathers_less_before(x: Features, weight: Tensor) -> bool:
    """Whether to aggregate `x` before multiplying it by this weight, rather than after."""
    outputs, inputs = weight.shape
    # Aggregating constant features first spares the backward pass its aggregation.
    return isinstance(x, Tensor) and not is_sparse(x) and inputs < outputs * (1 + _is_constant(x))


def propagate(graph: Graph, x: Features, weight: Tensor, add: Tensor | None = None) -> Tensor:
    """`A X W^T + add`, multiplied in the order that costs least."""
    # In a block, aggregating first leaves far fewer rows to multiply.
    shrinks = graph.num_src > 2 * graph.num_dst and not is_sparse(x)
    if isinstance(x, Tensor) and (shrinks or gathers_less_before(x, weight)):
        total = (aggregate_constant if _is_constant(x) else ops.aggregate)(graph, x)
        return ops.linear(total, weight, add)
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
