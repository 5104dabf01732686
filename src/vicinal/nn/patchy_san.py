"""Niepert, Ahmed and Kutzkov 2016, "Learning Convolutional Neural Networks for Graphs"."""

import torch
from torch import Tensor, nn

from vicinal.graph import Inputs
from vicinal.graph.fields import Fields, Labelling, receptive_fields
from vicinal.nn.base import Linear, mlp
from vicinal.nn.network import Preprocessed


class PatchySan(Preprocessed):
    """A convolution over ordered receptive fields, then a dense layer. See `receptive_fields`.

    With `fields`, it gives a row for each graph, and a second convolution of kernel 10 runs along
    the graph's fields. Without, it gives a row for each node, from that node's own field.

    Args:
        size: The nodes in a field, `k`.
        edge_width: Also convolve the edge tensor, whose cells have this width; 1 for unlabelled.
    """

    itemwise = True

    def __init__(
        self,
        in_width: int,
        out_width: int,
        fields: int | None = None,
        *,
        size: int = 10,
        stride: int = 1,
        labelling: Labelling = "wl",
        edge_width: int = 0,
        channels: tuple[int, int] = (16, 8),
        hidden: int = 128,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.fields, self.size, self.stride, self.labelling = fields, size, stride, labelling
        # A convolution whose stride is its kernel is a linear map of each field.
        self.nodes = Linear(size * in_width, channels[0])
        self.edges = Linear(size * size * edge_width, channels[0]) if edge_width else None
        self.width, self.along = channels[0] * (2 if edge_width else 1), None
        if fields:
            kernel = min(10, fields)
            self.along = nn.Conv1d(self.width, channels[1], kernel)
            self.width = channels[1] * (fields - kernel + 1)
        self.head = mlp([self.width, hidden, out_width], dropout)

    def prepare(self, inputs: Inputs) -> Fields:
        edges = self.edges is not None
        return receptive_fields(inputs, self.size, self.fields, self.stride, self.labelling, edges)

    def embedding_of(self, prepared: Fields) -> Tensor:
        items = prepared.slots.shape[:2]
        maps = [self.nodes(prepared.node_rows())]
        if self.edges is not None:
            maps.append(self.edges(prepared.edge_tensor().flatten(2).flatten(0, 1)))
        out = torch.cat(maps, dim=1).relu().unflatten(0, items)
        return (out if self.along is None else self.along(out.transpose(1, 2)).relu()).flatten(1)
