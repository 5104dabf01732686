"""GCNs that train through estimators of their own. Called on a graph or on blocks, both are plain."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vicinal import ops
from vicinal.graph import Blocks, Features, Graph, arrays, gcn_normalised
from vicinal.graph.arrays import Array, beside
from vicinal.graph.blocks import Cut
from vicinal.graph.inputs import take, take_features
from vicinal.graph.sparse import dense, moved
from vicinal.nn.gcn import GCNConv
from vicinal.nn.stack import Stack, StackOptions, steps_of


class GCN(Stack):
    """The plain stack of `GCNConv`."""

    def __init__(
        self, in_width: int, out_width: int, hidden: int = 16, layers: int = 2, dropout: float = 0.0,
        input_dropout: float = 0.0, bias: bool = False,
    ) -> None:  # fmt: skip
        options = StackOptions(
            hidden=hidden, layers=layers, dropout=dropout, input_dropout=input_dropout
        )
        super().__init__(lambda a, b, last: GCNConv(a, b, bias), in_width, out_width, options)


class AdaptiveBatch(NamedTuple):
    """Blocks with their features, and how the top layer was drawn.

    Attributes:
        candidates: The features of every node that could have been drawn there.
        reach: For each of them, `sum_v p(u|v)`.
        places, spread: For each source of the top block, its place among the candidates, and
            `times drawn x sum_v p(u|v)^2 / (t^2 |V|)`.
    """

    blocks: Blocks
    x: Features
    candidates: Features
    reach: Tensor
    places: Array
    spread: Tensor


class ASGCN(GCN):
    """Huang et al. 2018, "Adaptive Sampling Towards Fast Graph Representation Learning".

    A layer draws from `q(u) ~ (|w_g . x_u| + floor) sum_v p(u|v)`. After a pass on an
    `AdaptiveBatch`, `penalty` is `strength` times a surrogate for the variance of the top layer's
    estimator, whose expected gradient for `w_g` is that of the variance. It trains `w_g` alone.
    The attention of the authors' code and the optional skip are left out.
    """

    floor = 0.1

    def __init__(self, in_width: int, out_width: int, strength: float = 0.5, **sizes: Any) -> None:
        super().__init__(in_width, out_width, **sizes)
        self.strength = strength
        self.scoring = nn.ParameterList([torch.full((1, in_width), 0.01)])
        self._variance: Tensor | float = 0.0

    def chance(self, x: Features, reach: Tensor) -> Tensor:
        """`q` over some candidates, from their features and their `sum_v p(u|v)`."""
        weights = (ops.linear(x, self.scoring[0])[:, 0].abs() + self.floor) * reach
        return weights / weights.sum().clamp(min=1e-30)

    def outputs_of(self, prepared: Any) -> Tensor:
        self._variance = 0.0
        if not isinstance(prepared, AdaptiveBatch):
            return super().outputs_of(prepared)
        steps = steps_of(prepared.blocks, None, self.blocks)
        h = self._encode(steps, prepared.x)
        q = take(self.chance(prepared.candidates, prepared.reach), prepared.places).clamp(min=1e-15)
        self._variance = (
            prepared.spread * dense(h).detach().square().sum(1) / q.detach() / q
        ).sum()
        return self._finish(steps[-1], h)

    def penalty(self) -> Tensor | float:
        variance, self._variance = self._variance, 0.0
        return self.strength * variance


class ControlledBatch(NamedTuple):
    """`S X` for the nodes of the first layer; then for each layer, its sampled and whole blocks."""

    aggregated: Features
    layers: list[tuple[Cut, Cut]]


class VRGCN(GCN):
    """Chen, Zhu and Song 2018, "Stochastic Training of Graph Convolutional Networks with Variance
    Reduction".

    On a `ControlledBatch`, each layer after the first estimates `S H` as

    - CV: `S_sampled (H - history) + S history`;
    - CVD, with `split_noise`: the same for the dropout-free `mu`, plus `H - mu` through the
      sampled arcs with the square roots of their corrections.

    Call `remember` first, to make room for the histories. They are not saved with the model.
    """

    def __init__(
        self, in_width: int, out_width: int, split_noise: bool = True, **sizes: Any
    ) -> None:
        super().__init__(in_width, out_width, **sizes)
        self.split_noise = split_noise

    def remember(self, histories: list[Tensor]) -> None:
        """A matrix for each hidden layer, with a row for each node."""
        for place, layer in enumerate(self.hidden):
            layer.register_buffer("history", histories[place], persistent=False)

    def outputs_of(self, prepared: Any) -> Tensor:
        if not isinstance(prepared, ControlledBatch):
            return super().outputs_of(prepared)
        options, on = self.options, self.training
        convs: list[Any] = [*(layer.conv for layer in self.hidden), self.last]
        x = ops.dropout(prepared.aggregated, options.input_dropout * on)
        out = clean = ops.linear(x, convs[0].weight, convs[0].bias)
        two_passes = self.split_noise and on and bool(options.dropout or options.input_dropout)
        if two_passes:
            clean = ops.linear(prepared.aggregated, convs[0].weight, convs[0].bias)
        for layer, conv, (drawn, whole) in zip(
            self.hidden, convs[1:], prepared.layers, strict=True
        ):
            h = ops.activate(out, dropout=options.dropout * on)
            mu = clean.relu() if two_passes else h
            estimate = controlled(drawn, whole, mu, layer.get_buffer("history"))
            out = clean = ops.linear(estimate, conv.weight, conv.bias)
            if two_passes:
                noise = ops.aggregate(_with_root_corrections(drawn.graph, whole.graph), h - mu)
                out = ops.linear(noise, conv.weight, clean)
        return out


def controlled(drawn: Cut, whole: Cut, h: Tensor, history: Tensor) -> Tensor:
    """The CV estimate of `S H` for a block's targets. The history then takes the rows of `h`."""
    old, around = (
        moved(dense(take_features(history, part.nodes)), h.device) for part in (drawn, whole)
    )
    exact = ops.aggregate(gcn_normalised(whole.graph), around)
    history[beside(history, drawn.nodes)] = h.detach().to(history.device)
    return ops.aggregate(gcn_normalised(drawn.graph), h - old, add=exact)


def _with_root_corrections(drawn: Graph, whole: Graph) -> Graph:
    matrix = gcn_normalised(drawn)
    assert matrix.weight is not None
    ratio = np.diff(whole.indptr) / np.maximum(np.diff(drawn.indptr), 1)
    owners = arrays.owners(matrix.indptr)
    return matrix.reweighted(
        matrix.weight / np.where(matrix.indices == owners, 1, ratio[owners]) ** 0.5
    )
