"""Models of each node's own features that are fitted without gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal import kernels, ops, scratch
from vicinal.graph import Features, Graph, Inputs
from vicinal.graph.arrays import as_array
from vicinal.graph.sparse import dense
from vicinal.nn.base import Fitted
from vicinal.nn.network import ItemRows, Preprocessed


class Tabular(Preprocessed, Fitted):
    """`embedding_of` estimates each output column's target, and `head` turns those into logits.

    Where `logarithmic`, an estimate is a share, and the logit is `slope * logit(share) + offset`.
    Elsewhere it is `slope * estimate + offset`.
    """

    itemwise = True
    logarithmic: Tensor
    slope: Tensor
    offset: Tensor

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__()
        self.in_width, self.width = in_width, out_width
        self.register_buffer("logarithmic", torch.zeros(out_width, dtype=torch.bool))
        self.register_buffer("slope", torch.ones(out_width))
        self.register_buffer("offset", torch.zeros(out_width))

    def head(self, estimates: Tensor) -> Tensor:  # type: ignore[override]
        # No count of trees shows that a class is impossible.
        logits = (0.002 + 0.996 * estimates.clamp(0, 1)).logit()
        return self.slope * logits.where(self.logarithmic, estimates) + self.offset

    def prepare(self, inputs: Inputs) -> ItemRows:
        return ItemRows(inputs.x)

    def embedding_of(self, prepared: Any) -> Tensor:
        x = prepared.x
        runs = scratch.pieces(len(x), 16 * (self.in_width + 2048))
        return torch.cat([self.estimates(dense(x[run])) for run in runs])

    def estimates(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class Forest(Tabular):
    """The mean of the leaves that a row reaches. `kernels.cpu.leaves` describes the arrays."""

    roots: Tensor
    nodes: Tensor
    cuts: Tensor
    values: Tensor

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.register_buffer("roots", torch.full((1,), -1, dtype=torch.int32))
        self.register_buffer("nodes", torch.zeros(0, 3, dtype=torch.int32))
        self.register_buffer("cuts", torch.zeros(0))
        self.register_buffer("values", torch.zeros(1, out_width))

    def _load_from_state_dict(self, *arguments: Any) -> None:
        """The kernel checks nothing, so a file's trees are checked here."""
        super()._load_from_state_dict(*arguments)
        (count, _), column, onward = self.nodes.shape, self.nodes[:, 0], self.nodes[:, 1:]
        places = torch.cat([self.roots, onward.flatten()])
        inside = ((places < count) & (places >= -len(self.values))).all()
        forwards = ((onward < 0) | (onward > torch.arange(count)[:, None])).all()
        fitting = ((column >= 0) & (column < self.in_width)).all() and self.cuts.shape == (count,)
        if not (inside and forwards and fitting and onward.shape[1] == 2):
            raise RuntimeError("its trees are malformed")

    def estimates(self, x: Tensor) -> Tensor:
        arrays = map(as_array, (self.roots, self.nodes, self.cuts.float(), x.float().contiguous()))
        reached = kernels.cpu.leaves(*arrays)
        rows = Graph(np.arange(len(x) + 1) * len(self.roots), reached.ravel(), len(self.values))
        return ops.aggregate(rows, self.values) / len(self.roots)


class KernelRidge(Tabular):
    """`mean + sum_j k(x, landmark_j) weight_j`, with the Matern kernel `(1 + d) exp(-d)` of the
    distance `d` in units of `reach`.
    """

    landmarks: Tensor
    weight: Tensor
    mean: Tensor
    reach: Tensor

    def __init__(self, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.register_buffer("landmarks", torch.zeros(0, in_width))
        self.register_buffer("weight", torch.zeros(0, out_width))
        self.register_buffer("mean", torch.zeros(out_width))
        self.register_buffer("reach", torch.ones(()))

    def distances(self, x: Features) -> Tensor:
        x, marks = dense(x), self.landmarks
        squares = x.square().sum(dim=1, keepdim=True) + marks.square().sum(dim=1)
        return ops.linear(x, -2 * marks, squares).clamp_(min=0).sqrt_()

    def similarities(self, x: Features) -> Tensor:
        distances = self.distances(x) / self.reach
        return (-distances).exp_().mul_(1 + distances)

    def estimates(self, x: Tensor) -> Tensor:
        return ops.linear(self.similarities(x), self.weight.T, self.mean)
