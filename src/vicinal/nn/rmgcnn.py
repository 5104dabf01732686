"""Monti, Bronstein and Bresson 2017, "Geometric Matrix Completion with Recurrent Multi-Graph Neural
Networks"."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import memory, ops
from vicinal.errors import InputError
from vicinal.graph import Graph, Links
from vicinal.graph.arrays import Array, beside
from vicinal.graph.spectra import scaled_laplacian, times
from vicinal.nn.base import Linear
from vicinal.nn.links import Decoder
from vicinal.nn.ratings import Rated, RatingNetwork, Scale, biases, id_rows

_KEPT_FLOATS = 14
"""What a step keeps for its backward pass, for each entry and hidden unit."""


def chebyshev_terms(matrix: Graph, x: Tensor, count: int) -> list[Tensor]:
    """`T_0(A) x` to `T_(count-1)(A) x`."""
    terms = [x]
    for k in range(1, count):
        terms.append(
            ops.aggregate(times(matrix, min(k, 2)), terms[-1], add=-terms[-2] if k > 1 else None)
        )
    return terms


def two_sided_terms(rows: Graph, columns: Graph, x: Tensor, count: int) -> Tensor:
    """`T_j(rows) X T_k(columns)`, with a row for each entry of `X` and a column for each `(j, k)`."""
    left = torch.stack(chebyshev_terms(rows, x, count), dim=2).transpose(0, 1)
    both = chebyshev_terms(columns, left.flatten(1), count)
    return torch.stack(both, dim=2).view(x.shape[1], len(x), -1).transpose(0, 1).flatten(0, 1)


def roughness(matrix: Graph, w: Tensor, h: Tensor) -> Tensor:
    """`tr(X^T L X)` for `X = W H^T` and `L = matrix + I`, without making `X`."""
    return ((w.T @ ops.aggregate(matrix, w, add=w)) * (h.T @ h)).sum()


class Diffusion(nn.Module):
    """One step for some rows: filters with ReLU, an LSTM, and the change `tanh(linear(state))`."""

    def __init__(self, terms: int, width: int, hidden: int) -> None:
        super().__init__()
        self.filters, self.change = Linear(terms, hidden), Linear(hidden, width)
        self.gates, self.recurrent = Linear(hidden, 4 * hidden), Linear(hidden, 4 * hidden, False)
        # With no change at first, training starts from the factors that it is given.
        nn.init.zeros_(self.change.weight), nn.init.zeros_(self.change.bias)

    def forward(
        self, terms: Tensor, state: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        gates = self.gates(ops.activate(self.filters(terms)))
        if state is not None:
            gates = ops.linear(state[0], self.recurrent.weight, gates)
        state = ops.lstm_step(gates, None if state is None else state[1])
        return self.change(state[0]).tanh(), state


class Product(Decoder):
    """`mean + deviation * (z_i . z_j + offset)`, held within the range of the ratings."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.scale, self.offset = scale, nn.Parameter(torch.zeros(()))

    def standardised(self, z: Tensor, links: Links) -> Tensor:
        return ops.edge_dot(links.graph, z, z)[:, 0] + self.offset

    def _rating(self, standardised: Tensor) -> Tensor:
        scale = self.scale
        return (scale.mean + scale.deviation * standardised).clamp(
            scale.levels[0], scale.levels[-1]
        )

    def forward(self, z: Tensor, links: Links) -> Tensor:
        return self._rating(self.standardised(z, links))

    def against(self, sources: Tensor, targets: Tensor, kind: int) -> Tensor:
        return self._rating(ops.linear(sources, targets) + self.offset)


class _Prepared(NamedTuple):
    matrices: tuple[Graph, Graph]
    rows: tuple[Graph, Graph]


class RMGCNN(RatingNetwork):
    """Diffuses a matrix of ratings over the graphs of its rows and columns, `steps` times.

    The full form filters `X` from both sides. The `separable` one diffuses the factors of
    `X = W H^T`, and a side with no graph is a free parameter with an L2 penalty of `decay`.
    `smoothness` is the paper's `gamma`, for the mean over entries of `tr(X^T L X)` on each side.
    """

    first: Tensor

    def __init__(
        self,
        scale: Scale,
        separable: bool = True,
        rank: int = 10,
        hidden: int = 32,
        terms: int = 5,
        steps: int = 10,
        smoothness: float = 0.0,
        decay: float = 0.0,
    ) -> None:
        super().__init__()
        self.scale, self.separable, self.terms, self.steps = scale, separable, terms, steps
        self.smoothness, self.decay, self.decoder = smoothness, decay, Product(scale)
        self._penalty: Tensor | float = 0.0
        if not separable:
            need = 4 * _KEPT_FLOATS * scale.users * scale.items * hidden * steps
            if need > memory.room():
                raise InputError(
                    f"The full RMGCNN needs about {memory.spelt(need)} for {scale.users:,} users and "
                    f"{scale.items:,} items. Use the separable one: --set separable=true."
                )
            self.width, self.diffusions = (
                min(scale.users, scale.items),
                nn.ModuleList([Diffusion(terms**2, 1, hidden)]),
            )
            self.register_buffer("first", torch.zeros(scale.users, scale.items))
            return
        self.width, graphs = rank, (scale.user_graph, scale.item_graph)
        self.diffusions = nn.ModuleList(
            Diffusion(terms * rank, rank, hidden) if own else nn.Identity() for own in graphs
        )
        self.factors = nn.ParameterList(
            nn.Parameter(torch.zeros(count, rank), requires_grad=not own)
            for count, own in zip((scale.users, scale.items), graphs, strict=True)
        )

    @torch.no_grad()
    def start(self, rated: Rated, rng: np.random.Generator) -> None:
        """From half of the ratings, so that the loss on all of them cannot be met by copying."""
        import scipy.sparse as sp
        from sklearn.utils.extmath import randomized_svd

        scale, half = self.scale, rng.permutation(len(rated.links))[::2]
        known = Links.of(
            rated.ids[rated.links.src[half]],
            rated.ids[rated.links.dst[half]],
            scale.users + scale.items,
        )
        values = (rated.ratings[half] - scale.mean) / scale.deviation
        effects = biases(known, values) * self.separable
        rest = values - effects[known.src] - effects[known.dst]
        seen = sp.csr_array(
            (rest, (known.src, known.dst - scale.users)), (scale.users, scale.items)
        )
        if not self.separable:
            self.first.copy_(torch.from_numpy(seen.toarray()))
            return
        u, s, v = randomized_svd(seen, self.width - 2, random_state=int(rng.integers(2**31)))
        for side, (vectors, own) in enumerate(
            zip((u, v.T), np.split(effects, [scale.users]), strict=True)
        ):
            # The first two columns give each user's and item's mean, which a sparse SVD misses.
            columns = np.column_stack(
                [*[own, np.ones_like(own)][:: 1 - 2 * side], vectors * s**0.5]
            )
            self.factors[side].normal_(std=0.01)[:, : columns.shape[1]] += beside(
                self.factors[side], columns
            )

    def prepare(self, rated: Rated) -> _Prepared:  # type: ignore[override]
        sides, users, scale = rated.sides, rated.users, self.scale
        matrices = []
        for first, last in ((0, users), (users, sides.num_nodes)):
            arcs = slice(sides.indptr[first], sides.indptr[last])
            weight = None if sides.weight is None else sides.weight[arcs]
            own = Graph.from_edges(
                sides.indices[arcs] - first, sides.targets[arcs] - first, last - first, weight
            )
            matrices.append(scaled_laplacian(own, True, 2.0))
        rows = (
            id_rows(rated.ids[:users], scale.users),
            id_rows(rated.ids[users:] - scale.users, scale.items),
        )
        return _Prepared((matrices[0], matrices[1]), rows)

    def outputs_of(self, prepared: _Prepared) -> Tensor:
        w, h = self._factors(prepared) if self.separable else self._whole(prepared)
        if self.training:
            rough = roughness(prepared.matrices[0], w, h) * self.scale.user_graph
            rough = rough + roughness(prepared.matrices[1], h, w) * self.scale.item_graph
            self._penalty = self.smoothness / 2 * rough / (len(w) * len(h))
            for free in self.factors if self.separable else []:
                self._penalty = (
                    self._penalty + self.decay * free.requires_grad * free.square().sum(1).mean()
                )
        return torch.cat([w, h])

    def _factors(self, prepared: _Prepared) -> list[Tensor]:
        factors = []
        for matrix, rows, first, diffusion in zip(
            *prepared, self.factors, self.diffusions, strict=True
        ):
            factor, state = ops.aggregate(rows, first), None
            for _ in range(self.steps * isinstance(diffusion, Diffusion)):
                change, state = diffusion(
                    torch.cat(chebyshev_terms(matrix, factor, self.terms), 1), state
                )
                factor = factor + change
            factors.append(factor)
        return factors

    def _whole(self, prepared: _Prepared) -> list[Tensor]:
        """`X`, as its product with an identity matrix on the smaller side."""
        x, state = (
            ops.aggregate(prepared.rows[1], ops.aggregate(prepared.rows[0], self.first).T).T,
            None,
        )
        for _ in range(self.steps):
            change, state = self.diffusions[0](
                two_sided_terms(*prepared.matrices, x, self.terms), state
            )
            x = x + change.view(x.shape)
        identity = torch.eye(min(x.shape), dtype=x.dtype, device=x.device)
        return [x, identity] if len(x) >= x.shape[1] else [identity, x.T]

    def penalty(self) -> Tensor | float:
        penalty, self._penalty = self._penalty, 0.0
        return penalty

    def loss(self, z: Tensor, links: Links, ratings: Array) -> Tensor:
        assert isinstance(self.decoder, Product)
        truth = beside(z, (ratings - self.scale.mean) / self.scale.deviation)
        return (self.decoder.standardised(z, links) - truth).square().mean()
