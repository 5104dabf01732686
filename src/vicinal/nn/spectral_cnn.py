"""Bruna, Zaremba, Szlam and LeCun 2014, "Spectral Networks and Locally Connected Networks on Graphs"."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import memory, ops
from vicinal.errors import InputError
from vicinal.graph import Features, Graph, eigenbasis
from vicinal.graph.arrays import Array, as_array
from vicinal.graph.sparse import dense
from vicinal.nn.base import Conv, zero_bias
from vicinal.nn.tied import Tied

Filter = Literal["smooth", "smooth-rank", "free"]
_PARTS = "indptr", "nodes", "entries"


class SpectralBasis(Tied):
    """About `count` of a graph's lowest Laplacian eigenvectors, or all, for some layers to share.

    It is saved with the weights: within a repeated eigenvalue any basis is as good as another,
    and a free filter depends on which was taken.
    """

    values: Tensor

    def __init__(self, count: int | None = None, normalised: bool = True) -> None:
        super().__init__()
        self.count, self.normalised = count, normalised
        kinds = torch.long, torch.int32, None, None
        for name, kind in zip((*_PARTS, "values"), kinds, strict=True):
            self.register_buffer(name, torch.zeros(0, dtype=kind))

    def adapt(self, graph: Graph) -> None:
        values, analysis = eigenbasis(graph, self.count, self.normalised)
        parts = analysis.indptr, analysis.indices, np.asarray(analysis.weight), values
        for name, array in zip((*_PARTS, "values"), parts, strict=True):
            self.fill(name, array)

    def analysis(self, graph: Graph) -> Graph:
        """`V^T`, as the buffers hold it."""
        self.bind(graph)
        kept: dict[object, Graph] = graph.derived(SpectralBasis, dict)
        if self.version not in kept:
            indptr, nodes, entries = (as_array(self.get_buffer(name)) for name in _PARTS)
            kept.clear()
            kept[self.version] = Graph(indptr, nodes, graph.num_nodes, entries)
        return kept[self.version]


def spline_matrix(places: Array, count: int) -> Array:
    """`count` clamped cubic B-splines with even knots over the range of `places`, at those places."""
    from scipy.interpolate import BSpline

    span = np.ptp(places)
    unit = (places - places.min()) / span if span > 1e-9 else np.zeros(len(places))
    knots = np.pad(np.linspace(0, 1, count - 2), 3, mode="edge")
    return BSpline.design_matrix(unit, knots, 3).toarray()


class SpectralConv(Conv, Tied):
    """`y_j = V sum_i diag(f_ij) V^T x_i + b_j`, for rows of nodes, or a batch of such on one graph.

    A `free` filter learns all of `f`. A `smooth` one learns `splines` coefficients for each pair
    of channels, over the eigenvalues or, with `smooth-rank`, over their ranks as in the paper.

    The layer takes its shapes from the first graph that it sees, and refuses any other. The graph
    is read as undirected and without loops. A `basis` that is passed in is shared, and is saved by
    whichever module owns it.
    """

    sparse_input, local = True, False
    splines: Tensor

    def __init__(
        self,
        in_width: int,
        out_width: int,
        filter: Filter = "smooth",
        splines: int = 6,
        basis: SpectralBasis | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if splines < 4:
            raise InputError(f"A cubic spline needs at least 4 coefficients, not {splines}.")
        if basis is None:
            basis = self.own_basis = SpectralBasis()
        self._basis, self.filter = (basis,), filter
        self.register_buffer("splines", torch.zeros(0))
        self.weight = nn.Parameter(
            torch.empty(0 if filter == "free" else splines, out_width, in_width)
        )
        self.bias = zero_bias(out_width, bias)
        self._initialise()

    @property
    def basis(self) -> SpectralBasis:
        return self._basis[0]

    def _initialise(self) -> None:
        bound = (6 / sum(self.weight.shape[1:])) ** 0.5
        nn.init.uniform_(self.weight, -bound, bound)

    def adapt(self, graph: Graph) -> None:
        self.basis.bind(graph)
        values = as_array(self.basis.values.double())
        if self.filter != "free":
            places = values if self.filter == "smooth" else np.arange(len(values))
            self.fill("splines", spline_matrix(places, len(self.weight)))
            return
        shape = len(values), *self.weight.shape[1:]
        # The weights, their gradient, Adam's two moments and the best epoch's copy.
        if (need := 20 * int(np.prod(shape))) > memory.room():
            raise InputError(
                f"Free filters of shape {shape} need {memory.spelt(need)}. Use fewer eigenvectors, "
                "smooth filters, or chebnet."
            )
        self.fill("weight", np.zeros(shape, np.float32))
        self._initialise()

    def forward(self, graph: Graph, x: Features, edge_attr: Tensor | None = None) -> Tensor:
        self.bind(graph)
        analysis, batched = self.basis.analysis(graph), len(x.shape) == 3
        x = dense(x).transpose(0, 1) if batched else x
        if self.filter == "free":
            spectrum = torch.einsum("n...i,noi->n...o", ops.aggregate(analysis, x), self.weight)
        else:
            terms = ops.linear(x, self.weight.flatten(0, 1)).unflatten(-1, self.weight.shape[:2])
            spectrum = torch.einsum(
                "n...qo,nq->n...o", ops.aggregate(analysis, terms), self.splines
            )
        out = ops.aggregate(analysis.transposed, spectrum, add=self.bias)
        return out.transpose(0, 1) if batched else out
