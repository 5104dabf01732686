"""A linear model on Weisfeiler-Lehman features, which is what an SVM on the subtree kernel is."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Features, Graph, Inputs, SparseRows
from vicinal.graph.arrays import Array, as_array
from vicinal.graph.sparse import as_features, dense, matrix_of
from vicinal.graph.wl import EMPTY, Palette, colour_counts, refine
from vicinal.nn.base import Fitted
from vicinal.nn.network import ItemRows, Preprocessed, whole

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_LABEL_VALUES = 64
"""A feature with more distinct values is a measurement, which would make every node unique."""
MOST_EMBEDDING_WIDTH = 1024


class _Palette(Fitted):
    def __init__(self) -> None:
        super().__init__()
        for name, values in EMPTY._asdict().items():
            self.register_buffer(name, torch.tensor(values))

    def get(self) -> Palette:
        return Palette(*(as_array(self.get_buffer(name)) for name in Palette._fields))

    def set(self, palette: Palette) -> None:
        for name, values in palette._asdict().items():
            self.fill(name, values)


class _Labels(_Palette):
    """Numbers the distinct rows of features, leaving out those that are measurements."""

    discrete: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("discrete", torch.ones(width, dtype=torch.bool))

    def forward(self, x: Features, fit: bool) -> Array:
        from scipy.sparse import csr_array

        rows = csr_array(matrix_of(x), dtype=np.float32)
        rows.sum_duplicates()
        cells = rows.indices.astype(np.int64) << 32 | rows.data.view(np.uint32)
        if fit:
            counts = np.bincount(np.unique(cells) >> 32, minlength=rows.shape[1])
            self.fill("discrete", counts <= MOST_LABEL_VALUES)
        kept = np.flatnonzero(as_array(self.discrete)[rows.indices] & (rows.data != 0))
        found = Palette(np.searchsorted(kept, rows.indptr), cells[kept])
        labels, palette = (EMPTY if fit else self.get()).extended(found)
        if fit:
            self.set(palette)
        return labels


class _Head(Fitted):
    def __init__(self, out_width: int) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Parameter(torch.zeros(out_width, *more)) for more in ([1], []))

    def forward(self, x: Features) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class WLKernelModel(Preprocessed):
    """Shervashidze et al. 2011, "Weisfeiler-Lehman Graph Kernels", as weights on the colour counts.

    `counts(inputs, fit=True)` learns the colours of some graphs, and `keep` sets the weights. A
    colour that was not seen then matches nothing, but counts in its graph's norm. A node's or an
    edge's label is its row of features.
    """

    head: _Head
    rounds: Tensor

    def __init__(
        self,
        in_width: int,
        out_width: int,
        edge_width: int = 0,
        rounds: int = 3,
        normalise: bool = True,
    ) -> None:
        super().__init__()
        self.normalise, self.head = normalise, _Head(out_width)
        self.node_labels = _Labels(in_width)
        self.edge_labels = _Labels(edge_width) if edge_width else None
        self.palettes: Any = nn.ModuleList(_Palette() for _ in range(rounds + 1))
        self.register_buffer("rounds", torch.tensor(rounds))

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.head.weight.shape[1]

    def counts(self, inputs: Inputs, fit: bool = False) -> list[tuple["csr_array", Array]]:
        """For each round, each graph's counts of the known colours, and the squared norm of all."""
        graph, x, edge_attr = inputs
        edges = (
            None
            if self.edge_labels is None or edge_attr is None
            else self.edge_labels(edge_attr, fit)
        )
        stored = self.palettes[: int(self.rounds) + 1]
        refined = refine(
            graph, self.node_labels(x, fit), edges, [] if fit else [p.get() for p in stored]
        )
        rounds = []
        for own, (colours, palette) in zip(stored, refined, strict=False):
            if fit:
                own.set(palette)
            counts = colour_counts(graph, colours, palette.size)
            rounds.append((counts[:, : own.get().size], counts.power(2).sum(axis=1)))
        return rounds

    def scale(self, rounds: list[tuple["csr_array", Array]]) -> Array:
        squares = np.sum([own for _, own in rounds], axis=0)
        return 1 / np.sqrt(squares.clip(min=1)) if self.normalise else np.ones(len(squares))

    def features(self, rounds: list[tuple["csr_array", Array]]) -> "csr_array":
        from scipy.sparse import diags_array, hstack

        return (diags_array(self.scale(rounds)) @ hstack([own for own, _ in rounds])).tocsr()

    def keep(self, rounds: int, weight: Array, bias: Array) -> None:
        self.rounds.fill_(rounds)
        for unused in self.palettes[rounds + 1 :]:
            unused.set(EMPTY)
        self.head.fill("weight", weight)
        self.head.fill("bias", bias)

    def prepare(self, inputs: Inputs) -> ItemRows:
        features, like = self.features(self.counts(inputs)), self.head.weight
        features.resize(features.shape[0], self.width)
        return ItemRows(SparseRows.of(features).with_values(like.new_tensor(features.data)))

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.outputs_of(self.prepare(Inputs(whole(self, graph), as_features(x), edge_attr)))

    def outputs_of(self, prepared: ItemRows) -> Tensor:
        return self.head(prepared.x)

    def embedding_of(self, prepared: ItemRows) -> Tensor:
        """The features, hashed into fewer columns if there are very many."""
        x = prepared.x
        if isinstance(x, SparseRows) and x.width > MOST_EMBEDDING_WIDTH:
            signs = np.random.default_rng(0).choice([-1.0, 1.0], x.width)[x.indices]
            values = x.values * x.values.new_tensor(signs)
            x = SparseRows(x.indptr, x.indices % MOST_EMBEDDING_WIDTH, values, MOST_EMBEDDING_WIDTH)
        return dense(x)
