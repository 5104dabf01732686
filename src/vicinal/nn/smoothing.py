"""Filters without parameters, and the models that put a classifier after one."""

from typing import Any

import torch
from torch import Tensor, nn

from vicinal import ops, scratch
from vicinal.graph import Blocks, Features, Graph, Inputs, SparseRows, gcn_normalised, smoothing
from vicinal.graph.sparse import as_features, dense, moved, stored_values
from vicinal.nn.base import Conv, Dropout, Linear
from vicinal.nn.network import ItemRows, Network, Sweep
from vicinal.nn.stack import steps_of
from vicinal.ops import backend, constants


class LaplacianSmoothing(Conv):
    """`steps` steps of `vicinal.graph.smoothing`, whose arguments the others are."""

    sparse_input, local = True, False

    def __init__(
        self, steps: int = 1, strength: float = 1.0, symmetric: bool = True, self_loops: bool = True
    ) -> None:
        super().__init__()
        self.steps, self.form = steps, (strength, symmetric, self_loops)

    def matrix(self, graph: Graph) -> Graph:
        return smoothing(graph, *self.form)

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        for own, _ in steps_of(graph, None, self.steps):
            x = ops.aggregate(self.matrix(own), x)
        return dense(x)


def dirichlet_energy(graph: Graph, x: Tensor) -> Tensor:
    """`tr(X^T (I - S) X)`, which falls towards 0 as features are over-smoothed."""
    return (x * (x - ops.aggregate(gcn_normalised(graph), x))).sum()


class Filtered(Network):
    """`head(G^steps X)`. `prepare` filters the features once; each node then stands alone."""

    itemwise = True

    def __init__(self, in_width: int, filter: LaplacianSmoothing, head: nn.Module) -> None:
        super().__init__()
        self.width, self.filter, self.head, self.blocks = in_width, filter, head, filter.steps

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        x = as_features(x)
        reusable = self.blocks and not stored_values(x).requires_grad
        if not (reusable and isinstance(graph, Graph) and backend.fused(stored_values(x))):
            return self.head(self.filter(graph, x))
        parts = [backend.array(stored_values(x)).reshape(-1)]
        if isinstance(x, SparseRows):
            parts += [x.indices, x.indptr.view("i4")]
        purpose = Filtered, self.filter.steps, self.filter.form, x.shape
        with torch.inference_mode(False):
            rows = backend.remembered(graph, purpose, parts, lambda: self.prepare(Inputs(graph, x)))
        return self.outputs_of(rows)

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.filter(graph, x)

    def prepare(self, inputs: Inputs) -> ItemRows:
        graph, x, _ = inputs
        for _ in range(self.filter.steps):
            # Filtered rows fill up, so they stay sparse only while that saves much memory.
            if 4 * x.shape[0] * x.shape[1] <= scratch.most_kept() / 2:
                x = dense(x)
            x = constants.aggregated(graph, x, self.filter.matrix)
        return ItemRows(x)

    def embedding_of(self, prepared: ItemRows) -> Tensor:
        return dense(self._placed(prepared))

    def outputs_of(self, prepared: ItemRows) -> Tensor:
        return self.head(self._placed(prepared))

    def _placed(self, prepared: ItemRows) -> Features:
        return moved(prepared.x, next(self.head.parameters()).device)

    def by_layers(self, sweep: Sweep, x: Features, embed: bool) -> Tensor:
        for _ in range(self.filter.steps):
            x = sweep.across(
                lambda block, rows, edges: ops.aggregate(self.filter.matrix(block), rows), x
            )
        return sweep.along(dense if embed else self.head, x)


class SGC(Filtered):
    """Wu et al. 2019, "Simplifying Graph Convolutional Networks": `S^steps X W^T + b`."""

    def __init__(self, in_width: int, out_width: int, steps: int = 2, **form: Any) -> None:
        super().__init__(in_width, LaplacianSmoothing(steps, **form), Linear(in_width, out_width))


class GFNN(Filtered):
    """NT and Maehara 2019, "Revisiting Graph Neural Networks": SGC with a hidden PReLU layer."""

    def __init__(
        self, in_width: int, out_width: int, steps: int = 2, hidden: int = 32, dropout: float = 0.0,
        **form: Any,
    ) -> None:  # fmt: skip
        layers = Linear(in_width, hidden), nn.PReLU(), Dropout(dropout), Linear(hidden, out_width)
        super().__init__(in_width, LaplacianSmoothing(steps, **form), nn.Sequential(*layers))
