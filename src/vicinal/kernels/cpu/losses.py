"""Cross-entropy with its gradient, in one pass over the logits."""

import math

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share


@compiled
def _cross_entropy(
    part: int, parts: int, logits: Array, labels: Array, losses: Array, grad: Array
) -> None:
    first, last = even_share(part, parts, len(logits))
    for row in range(first, last):
        scores, shares, label = logits[row], grad[row], labels[row]
        top, total = scores[0], np.float32(0)
        for column in range(len(scores)):
            top = max(top, scores[column])
        for column in range(len(scores)):
            shares[column] = math.exp(scores[column] - top)
            total += shares[column]
        scale = np.float32(label >= 0) / total
        for column in range(len(scores)):
            shares[column] *= scale
        losses[row] = 0
        if label >= 0:
            losses[row] = top - scores[label] + math.log(total)
            shares[label] -= 1


_CROSS_ENTROPY = Kernel(_cross_entropy)


def cross_entropy(logits: Array, labels: Array) -> tuple[float, Array]:
    """The summed loss and its gradient. A negative label leaves its row out."""
    losses, grad = empty(len(logits)), empty(*logits.shape)
    _CROSS_ENTROPY(8 * logits.size, logits, labels, losses, grad)
    return float(losses.sum(dtype=np.float64)), grad
