"""Cross-entropy with its gradient, in one pass over the logits."""

import math

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, inlined

_TILE_ROWS = 64


@inlined
def _exp(x: np.float32) -> np.float32:
    """`exp(x)` for `x <= 0`, to float32 rounding, in a form that the compiler can vectorise."""
    f = np.float32
    power = np.floor((x if x > f(-87) else f(-87)) * f(1.442695041) + f(0.5))
    # The logarithm of 2 in two parts, the first of which multiplies exactly.
    rest = x - power * f(0.693359375) + power * f(2.12194440e-4)
    series = f(1 / 720) + rest * f(1 / 5040)
    series = f(1 / 6) + rest * (f(1 / 24) + rest * (f(1 / 120) + rest * series))
    series = f(1) + rest * (f(1) + rest * (f(0.5) + rest * series))
    scale = np.int32((np.int32(power) + np.int32(127)) << np.int32(23)).view(np.float32)
    return f(0) if x < f(-87) else series * scale


@compiled
def _cross_entropy(
    part: int, parts: int, logits: Array, labels: Array, losses: Array, grad: Array, cells: Array
) -> None:
    """`cells` is `grad` as one row."""
    first, last = even_share(part, parts, len(logits))
    width = logits.shape[1]
    for start in range(first, last, _TILE_ROWS):
        stop = min(start + _TILE_ROWS, last)
        for row in range(start, stop):
            scores, shares = logits[row], grad[row]
            top = scores[0]
            for column in range(len(scores)):
                top = top if top > scores[column] else scores[column]
            for column in range(len(scores)):
                shares[column] = scores[column] - top
            losses[row] = -shares[max(labels[row], 0)]
        tile = cells[start * width : stop * width]
        for cell in range(len(tile)):
            tile[cell] = _exp(tile[cell])
        for row in range(start, stop):
            shares, label, total = grad[row], labels[row], np.float32(0)
            for column in range(len(shares)):
                total += shares[column]
            scale = np.float32(label >= 0) / total
            for column in range(len(shares)):
                shares[column] *= scale
            losses[row] = losses[row] + math.log(total) if label >= 0 else 0
            if label >= 0:
                shares[label] -= 1


_CROSS_ENTROPY = Kernel(_cross_entropy)


def cross_entropy(logits: Array, labels: Array) -> tuple[float, Array]:
    """The summed loss and its gradient. A negative label leaves its row out."""
    losses, grad = empty(len(logits)), empty(*logits.shape)
    _CROSS_ENTROPY(8 * logits.size, logits, labels, losses, grad, grad.reshape(-1))
    return float(losses.sum(dtype=np.float64)), grad
