"""Scores for pairs of nodes, from any encoder's embeddings."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph, Inputs, Links
from vicinal.graph.arrays import Array
from vicinal.graph.inputs import Batchable, take
from vicinal.nn.base import Linear
from vicinal.nn.network import Network, Sweep

Form = Literal["dot", "distmult", "complex"]


class Decoder(nn.Module):
    """`forward(z, links)` scores some pairs, and `against` every source against every target."""

    def against(self, sources: Tensor, targets: Tensor, kind: int) -> Tensor:
        raise NotImplementedError


class LinkDecoder(Decoder):
    """The logit of `s -> o` by relation `r` is `z_s . z_o`; DistMult's `sum_c z_sc R_rc z_oc`; or
    ComplEx's `Re sum_c z_sc R_rc conj(z_oc)`, which alone tells the two directions apart.
    """

    def __init__(self, width: int, form: Form = "dot", relations: int = 1) -> None:
        super().__init__()
        if form == "complex" and width % 2:
            raise InputError(f"The complex decoder needs an even dimension, not {width}.")
        self.real = self.imaginary = None
        shape = relations, width // 2 if form == "complex" else width
        if form != "dot":
            self.real = nn.Parameter(torch.randn(shape) if relations > 1 else torch.ones(shape))
        if form == "complex":
            self.imaginary = nn.Parameter(torch.randn(shape))

    def query(self, z: Tensor, kinds: Array) -> Tensor:
        """What to multiply a target's embedding by."""
        if self.real is None:
            return z
        if self.imaginary is None:
            return z * take(self.real, kinds)
        (a, b), c, d = z.chunk(2, dim=1), take(self.real, kinds), take(self.imaginary, kinds)
        return torch.cat([a * c - b * d, a * d + b * c], dim=1)

    def forward(self, z: Tensor, links: Links) -> Tensor:
        if self.real is None or len(self.real) == 1:
            return ops.edge_dot(links.graph, self.query(z, np.zeros(1, int)), z)[:, 0]
        asked, row = np.unique(links.kind * links.nodes + links.src, return_inverse=True)
        queries = self.query(take(z, asked % links.nodes), asked // links.nodes)
        return ops.edge_dot(Graph.from_edges(row, links.dst, (len(asked), len(z))), queries, z)[
            :, 0
        ]

    def against(self, sources: Tensor, targets: Tensor, kind: int) -> Tensor:
        return ops.linear(self.query(sources, np.array([kind])), targets)


class Linked(Network):
    """An encoder, whose outputs are the embeddings, and the decoder that scores pairs of them.

    A `table` first maps one-hot ids to dense rows, for encoders that could not take them as they are.
    """

    def __init__(self, encoder: Network, decoder: LinkDecoder, table: Linear | None = None) -> None:
        super().__init__()
        self.encoder, self.decoder, self.table = encoder, decoder, table
        self.blocks, self.width = encoder.blocks, encoder.width
        self.itemwise = encoder.itemwise and table is None

    def _rows(self, x: Features) -> Features:
        return x if self.table is None else self.table(x)

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return self.encoder(graph, self._rows(x), edge_attr)

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self(graph, x, edge_attr)

    def prepare(self, inputs: Inputs) -> Batchable:
        if self.table is None:
            return self.encoder.prepare(inputs)
        # What is prepared from the features would be out of date after each step.
        with torch.no_grad():
            own = self.encoder.prepare(given := inputs._replace(x=self.table(inputs.x)))
        return (
            own._replace(x=inputs.x)
            if isinstance(own, Inputs) and own.x is given.x
            else _Raw(*inputs)
        )

    def outputs_of(self, prepared: Any) -> Tensor:
        if self.table is None:
            return self.encoder.outputs_of(prepared)
        if isinstance(prepared, _Raw):
            return self(*prepared)
        graph, x, edge_attr = prepared
        return self.encoder.outputs_of(Inputs(graph, self.table(x), edge_attr))

    def embedding_of(self, prepared: Any) -> Tensor:
        return self.outputs_of(prepared)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        return self.encoder.by_layers(
            sweep, x if self.table is None else sweep.along(self.table, x), False
        )

    def penalty(self) -> Tensor | float:
        return self.encoder.penalty()

    def readings(self) -> dict[str, Any]:
        return self.encoder.readings()


class _Raw(Inputs):
    """Inputs that the encoder has yet to prepare."""
