from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vicinal import nn, ops
from vicinal.graph import Inputs
from vicinal.methods import Method, MethodOptions, Recipe
from vicinal.methods.tabular import EXEMPTIONS, training_table
from vicinal.options import option
from vicinal.training.supervised import Supervised

_MOST_ROWS = 30_000
_PENALTIES = 10.0 ** np.arange(-3.5, 2.1, 0.5)


@dataclass(frozen=True, kw_only=True)
class KernelRidgeOptions(MethodOptions):
    landmarks: int = option(
        1500, "the most training rows that predictions compare with", least=1, most=20_000
    )
    reach: float = option(1.0, "the kernel's length, in median distances", least=0.001)


def _logistic_fit(guess: Tensor, y: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """For each column, the slope and offset that make logits of some guesses, by Newton's method."""
    design = torch.stack([guess, torch.ones_like(guess)], dim=2).double()
    fit, ridge = design.new_zeros(y.shape[1], 2), 0.01 * torch.eye(2, device=y.device)
    for _ in range(12):
        chance = (design * fit).sum(dim=2).sigmoid()
        slope = torch.einsum("nc,nck->ck", (y - chance) * known, design) - fit @ ridge.double()
        curve = torch.einsum("nc,nck,ncl->ckl", chance * (1 - chance) * known, design, design)
        fit += torch.linalg.solve(curve + ridge, slope)
    return fit[:, 0], fit[:, 1]


@torch.no_grad()
def _solve(
    options: KernelRidgeOptions, network: nn.KernelRidge, inputs: Inputs, objective: Supervised
) -> None:
    """Nystrom's approximation. The penalty and the logits' scale rest on leave-one-out errors."""
    table = training_table(inputs, objective, _MOST_ROWS)
    x, y, known, shares = (torch.tensor(own, device=network.mean.device) for own in table)
    network.fill("landmarks", table[0][: options.landmarks])
    apart = network.distances(x[:300])
    network.reach.fill_(options.reach * float(apart[apart > 1e-3].median().nan_to_num(1)))
    network.mean.copy_(y.mean(dim=0))
    centred, similar = y.float() - network.mean, network.similarities(x)
    values, vectors = torch.linalg.eigh(similar[: options.landmarks])
    kept = values > 1e-7 * values[-1]
    values, mapping = values[kept], vectors[:, kept] * values[kept].rsqrt()
    if len(x) > options.landmarks:
        features = ops.linear(similar, mapping.T)
        values, turn = torch.linalg.eigh(features.T @ features)
        mapping = mapping @ turn
    # These columns are orthogonal, so any penalty is one division.
    features = ops.linear(similar, mapping.T)
    moments, squares, fits = features.T @ centred, features.square(), []
    for penalty in _PENALTIES:
        weight, leverage = moments / (values + penalty)[:, None], squares @ (1 / (values + penalty))
        errors = (centred - features @ weight) / (1 - leverage).clamp(min=1e-4)[:, None]
        fits.append((float((errors.square() * known).sum()), weight, centred - errors))
    _, weight, left_out = min(fits, key=lambda fit: fit[0])
    network.fill("weight", (mapping @ weight).numpy(force=True))
    slope, offset = _logistic_fit(left_out + network.mean, y.clamp(0, 1), known)
    network.slope.copy_(slope.where(shares, 1))
    network.offset.copy_(offset.where(shares, 0))


METHOD = Method(
    name="kernel-ridge",
    summary="Kernel ridge regression on each node's own features",
    paper="Williams and Seeger 2001, Using the Nystrom Method to Speed Up Kernel Machines",
    options=KernelRidgeOptions,
    build=lambda shape, options: nn.KernelRidge(shape.inputs, shape.outputs),
    solver=_solve,
    defaults={"node": {}},
    recipes=(Recipe("tolokers", None, "no published figure", {}, metric="auc", seeds=3),),
    exemptions=EXEMPTIONS,
)
