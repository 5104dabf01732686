"""van den Berg, Kipf and Welling 2017, "Graph Convolutional Matrix Completion"."""

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, Links, mean_normalised
from vicinal.graph.arrays import Array, beside
from vicinal.graph.sparse import as_features
from vicinal.graph.transforms import inverse_root
from vicinal.nn.base import Linear, glorot
from vicinal.nn.links import Decoder
from vicinal.nn.ratings import Rated, RatingNetwork, Scale

_TYPE_COLUMNS = 2
"""These features say only whether a node is a user or an item."""


class BilinearMixture(Decoder):
    """`p(r | i, j) = softmax_r(z_i^T Q_r z_j)`, `Q_r = sum_s a_rs P_s`. The rating is its mean."""

    levels: Tensor

    def __init__(self, width: int, levels: list[float], bases: int = 2) -> None:
        super().__init__()
        self.bases = nn.Parameter(
            torch.stack([nn.init.orthogonal_(torch.empty(width, width), 1.1) for _ in range(bases)])
        )
        self.shares = glorot(len(levels), bases)
        self.register_buffer("levels", torch.tensor(levels), persistent=False)

    def _mapped(self, z: Tensor) -> Tensor:
        return ops.linear(z, self.bases.transpose(1, 2).flatten(0, 1))

    def logits(self, z: Tensor, links: Links) -> Tensor:
        count = len(self.bases)
        return ops.edge_dot(links.graph, self._mapped(z), z.repeat(1, count), count) @ self.shares.T

    def forward(self, z: Tensor, links: Links) -> Tensor:
        return self.levels @ self.logits(z, links).T.contiguous().softmax(dim=0)

    def against(self, sources: Tensor, targets: Tensor, kind: int) -> Tensor:
        forms = self._mapped(sources).unflatten(1, (len(self.bases), -1)) @ targets.T
        return self.levels @ (self.shares @ forms).softmax(dim=1)


class _Prepared(NamedTuple):
    users: int
    messages: Graph
    sides: Graph | None
    x: Features


class GCMC(RatingNetwork):
    """`m_ir = sum_{j in N_r(i)} W_r x_j / c_ij`, for one-hot ids `x`; `h_i = relu` of these, stacked
    or summed; and `z_i = W [h_i, relu(W_1 side_i + b)]`, with one `W` for users and one for items.

    `side_i` is a node's features and its normalised row of the user or item graph. When summed,
    `W_r = T_1 + ... + T_r`. In training, dropout removes all the messages of a node at once.
    """

    def __init__(
        self,
        in_width: int,
        scale: Scale,
        hidden: int = 500,
        width: int = 75,
        side_width: int = 64,
        bases: int = 2,
        accumulate: Literal["stack", "sum"] = "stack",
        normalise: Literal["left", "symmetric"] = "left",
        dropout: float = 0.7,
    ) -> None:
        super().__init__()
        self.scale, self.width, self.dropout = scale, width, dropout
        self.stacks, self.left = accumulate == "stack", normalise == "left"
        known, levels = scale.users + scale.items, len(scale.levels)
        each = max(1, hidden // levels) if self.stacks else hidden
        self.table = nn.Parameter(glorot(known, levels * each).data.view(known, levels, each))
        self.features = Linear(in_width, side_width)
        # Scores are products of two embeddings, so the usual first values would be far too large.
        nn.init.normal_(self.features.weight, std=0.1 / in_width**0.5)
        nn.init.constant_(self.features.bias, 0.1)
        self.side_table = (
            glorot(known, side_width) if scale.user_graph or scale.item_graph else None
        )
        heard = levels * each if self.stacks else each
        self.heard, self.own = (
            nn.Parameter(torch.stack([glorot(width, size).data for _ in range(2)]))
            for size in (heard, side_width)
        )
        self.decoder: BilinearMixture = BilinearMixture(width, scale.levels, bases)

    def unknown(self, rated: Rated) -> Array:
        """A new node is known through those that it rated or is linked to, or by its features."""
        (user, item, _), sides = rated.links.arrays, rated.sides
        heard = np.full(len(rated.ids), rated.x.shape[1] > _TYPE_COLUMNS)
        for src, dst in ((user, item), (item, user), (sides.indices, sides.targets)):
            heard[dst[rated.ids[src] >= 0]] = True
        return ~heard

    def prepare(self, rated: Rated) -> _Prepared:  # type: ignore[override]
        (known, levels, _), ids, nodes = self.table.shape, rated.ids, len(rated.ids)
        src, dst, _ = Links.joined([rated.links, rated.links.turned()]).arrays
        level = np.tile(self.scale.level_of(rated.ratings), 2)[ids[src] >= 0]
        src, dst = src[ids[src] >= 0], dst[ids[src] >= 0]
        root = inverse_root(np.bincount(dst, minlength=nodes))
        weight = root[dst] * root[dst if self.left else src]
        rows, height = (dst * levels + level, nodes * levels) if self.stacks else (dst, nodes)
        messages = Graph.from_edges(
            ids[src] * levels + level, rows, (known * levels, height), weight
        )
        sides = None
        if self.side_table is not None:
            side = mean_normalised(rated.sides)
            kept = ids[side.indices] >= 0
            ends = ids[side.indices[kept]], side.targets[kept]
            sides = Graph.from_edges(*ends, (known, nodes), np.asarray(side.weight)[kept])
        return _Prepared(rated.users, messages, sides, as_features(rated.x).to(self.table))

    def outputs_of(self, prepared: _Prepared) -> Tensor:
        users, messages, sides, x = prepared
        table, rate = (
            self.table if self.stacks else self.table.cumsum(dim=1),
            self.dropout * self.training,
        )
        if rate:
            table = table * ops.dropout(table.new_ones(len(table), 1, 1), rate)
        h = ops.activate(
            ops.aggregate(messages, table.flatten(0, 1)).view(len(x), -1), dropout=rate
        )
        side = self.features(x)
        if sides is not None and self.side_table is not None:
            side = ops.aggregate(sides, self.side_table, add=side)
        sizes = [users, len(x) - users]
        parts = zip(
            h.split(sizes),
            ops.activate(side, dropout=rate).split(sizes),
            self.heard,
            self.own,
            strict=True,
        )
        return torch.cat([ops.linear(a, heard, ops.linear(b, own)) for a, b, heard, own in parts])

    def loss(self, z: Tensor, links: Links, ratings: Array) -> Tensor:
        levels = beside(z, self.scale.level_of(ratings))
        return ops.cross_entropy(self.decoder.logits(z, links), levels) / len(links)
