"""Klicpera, Bojchevski and Guennemann 2019, "Predict then Propagate"."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.errors import InputError
from vicinal.graph import Blocks, Features, Graph, gcn_normalised
from vicinal.graph.derived import to_scipy
from vicinal.graph.sparse import dense
from vicinal.graph.spectra import require_dense_room, symmetric, times
from vicinal.nn.base import Conv
from vicinal.nn.network import Network, whole

Solver = Literal["iterative", "dense"]


class APPNP(Conv):
    """`Z <- (1 - teleport) S Z + teleport X`, `steps` times from `Z = X`, with GCN's matrix `S`.

    `dropout` drops entries of `S`, loops included, afresh at each step.
    """

    local = False

    def __init__(self, steps: int = 10, teleport: float = 0.1, dropout: float = 0.0) -> None:
        super().__init__()
        self.steps, self.teleport, self.dropout = steps, teleport, dropout

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        matrix, z = gcn_normalised(graph), dense(x)
        if not (self.training and self.dropout):
            return ops.pagerank_steps(matrix, z, self.teleport, self.steps)
        home, ones = self.teleport * z, z.new_ones(matrix.num_edges)
        for _ in range(self.steps):
            kept = ops.dropout(ones, self.dropout)
            z = ops.aggregate(times(matrix, 1 - self.teleport), z, weight=kept, add=home)
        return z


class PPNP(Conv):
    """`Z = teleport (I - (1 - teleport) S)^-1 X`, the limit of `APPNP`.

    The `iterative` solver is Chebyshev's, run to the precision of the features: as few sparse
    products as conjugate gradients are sure to need, and no memory for each. The `dense` one
    inverts the matrix, whose entries `dropout` can then drop, and is for small graphs. The graph
    is read as undirected, with one loop of weight 1 on each node.
    """

    local = False

    def __init__(
        self, teleport: float = 0.1, solver: Solver = "iterative", dropout: float = 0.0
    ) -> None:
        super().__init__()
        if not 0 < teleport <= 1:
            raise InputError(f"teleport must be above 0 and at most 1, not {teleport}.")
        if dropout and solver != "dense":
            raise InputError("Only solver=dense has a matrix to drop entries from. Or use appnp.")
        self.teleport, self.solver, self.dropout = teleport, solver, dropout

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        x = dense(x)
        if self.teleport == 1:
            return x
        if self.solver == "dense":
            require_dense_room(graph.num_nodes, "The PageRank matrix", "appnp, or solver=iterative")
            key = PPNP, self.teleport, x.device, x.dtype
            matrix = graph.derived(key, lambda: x.new_tensor(self._inverse(graph)))
            return ops.dropout(matrix, self.dropout * self.training) @ x
        # The Chebyshev series of 1 / (1 - b t) is geometric.
        root = math.sqrt(self.teleport * (2 - self.teleport))
        ratio = (1 - root) / (1 - self.teleport)
        precision = max(torch.finfo(x.dtype).eps, 1e-14) if x.element_size() >= 4 else 1e-4
        series = (
            2 * self.teleport / root * ratio ** np.arange(1 + math.ceil(math.log(precision, ratio)))
        )
        series[0] /= 2
        return ops.chebyshev(gcn_normalised(symmetric(graph)), x, series.tolist())

    def _inverse(self, graph: Graph) -> np.ndarray:
        from scipy.linalg import inv

        system = -(1 - self.teleport) * to_scipy(gcn_normalised(symmetric(graph))).toarray()
        system[np.diag_indices_from(system)] += 1
        return self.teleport * inv(system, overwrite_a=True)


class Propagated(Network):
    """A network that looks at each node alone, and then a propagation of its outputs."""

    def __init__(self, predictor: Network, propagation: nn.Module) -> None:
        super().__init__()
        self.predictor, self.propagation, self.width = predictor, propagation, predictor.width

    def forward(
        self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None
    ) -> Tensor:
        return self.propagation(whole(self, graph), self.predictor(graph, x))

    def embed(self, graph: Graph | Blocks, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        return self.propagation(whole(self, graph), self.predictor.embed(graph, x))
