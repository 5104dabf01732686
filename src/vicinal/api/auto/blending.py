"""Weights for a sum of models' outputs. Their total is a temperature, so they calibrate too."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from vicinal.graph.arrays import Array

_SPREAD, _TOTAL_SPREAD, _LEAST_SHARE = 0.15, 0.5, 0.05
_SCALES = 2 ** np.arange(-1, 2.1, 0.25)


def blend_weights(outputs: Tensor, loss: Callable[[Tensor], Tensor], evidence: float) -> Array:
    """Weights of 0 or more, one for each of the stacked `outputs`, under which the `loss` is least.

    `evidence` times the loss is a negative log-likelihood. With little of it, the weights stay near
    an average of the models that are good alone.
    """
    from scipy.optimize import minimize

    outputs = outputs.nan_to_num(0, 0, 0)
    # A model that is only too timid or too bold is judged at its best temperature.
    tried = np.array([[float(loss(scale * own)) for scale in _SCALES] for own in outputs])
    tried += np.log(_SCALES) ** 2 / evidence
    alone, scales = tried.min(axis=1), _SCALES[tried.argmin(axis=1)]
    outputs = outputs * torch.tensor(scales, dtype=outputs.dtype).view(
        -1, *[1] * (outputs.dim() - 1)
    )
    usual = np.exp(-(alone - alone.min()) / (0.15 * alone.min() + 1e-9))

    def fitted(used: Array) -> Array:
        prior = torch.tensor(usual * used / (usual * used).sum())

        @torch.enable_grad()
        def objective(values: Array) -> tuple[float, Array]:
            weights = torch.tensor(values, requires_grad=True)
            off = ((weights - weights.sum() * prior) / _SPREAD).square().sum()
            off = off + ((weights.sum() - 1) / _TOTAL_SPREAD).square()
            total = loss(torch.tensordot(weights.to(outputs.dtype), outputs, 1)) + off / (
                2 * evidence
            )
            return float(total.detach()), torch.autograd.grad(total, weights)[0].numpy()

        bounds = [(0, None if own else 0) for own in used]
        return minimize(
            objective, prior.numpy(), jac=True, bounds=bounds, options={"maxiter": 40}
        ).x

    weights = fitted(np.ones(len(outputs), bool))
    used = weights > _LEAST_SHARE * weights.sum()
    return scales * (fitted(used) if (usual * used).any() else usual / usual.sum())
