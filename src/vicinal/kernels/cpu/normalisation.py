"""Column statistics, and batch normalisation fused with ReLU. Sums are kept in float64."""

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import (
    Array,
    Kernel,
    compiled,
    even_share,
    inlined,
    summing_parts,
)

_PART_ROWS = 256


@compiled
def _moments(part: int, parts: int, x: Array, squares: bool, sums: Array) -> None:
    first, last = even_share(part, parts, len(x))
    total, square = sums[part, 0], sums[part, 1]
    for row in range(first, last):
        if squares:
            # Measured from the first row, so that a large mean does not swallow the variance.
            for column in range(x.shape[1]):
                value = np.float64(x[row, column] - x[0, column])
                total[column] += value
                square[column] += value * value
        else:
            for column in range(x.shape[1]):
                total[column] += x[row, column]


@compiled
def _normalise(
    part: int, parts: int, x: Array, mean: Array, scale: Array, bias: Array, relu: bool, out: Array
) -> None:
    first, last = even_share(part, parts, len(x))
    floor = np.float32(0 if relu else -np.inf)
    for row in range(first, last):
        source, target = x[row], out[row]
        for column in range(len(source)):
            value = (source[column] - mean[column]) * scale[column] + bias[column]
            target[column] = floor if value < floor else value


@inlined
def _passed(grad: float, result: float, relu: bool) -> float:
    return np.float32(0) if relu & (result <= 0) else grad


@compiled
def _gradient_moments(
    part: int,
    parts: int,
    x: Array,
    mean: Array,
    result: Array,
    grad: Array,
    relu: bool,
    sums: Array,
) -> None:
    first, last = even_share(part, parts, len(x))
    total, aligned = sums[part, 0], sums[part, 1]
    for row in range(first, last):
        source, results, grads = x[row], result[row], grad[row]
        for column in range(len(source)):
            value = _passed(grads[column], results[column], relu)
            total[column] += value
            aligned[column] += value * (source[column] - mean[column])


@compiled
def _normalise_gradient(
    part: int, parts: int, x: Array, mean: Array, result: Array, grad: Array, relu: bool,
    scale: Array, offset: Array, tilt: Array, out: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(x))
    for row in range(first, last):
        source, results, grads, target = x[row], result[row], grad[row], out[row]
        for column in range(len(source)):
            value = _passed(grads[column], results[column], relu) - offset[column]
            target[column] = (value - tilt[column] * (source[column] - mean[column])) * scale[
                column
            ]


_MOMENTS, _NORMALISE = Kernel(_moments), Kernel(_normalise)
_GRADIENT_MOMENTS, _NORMALISE_GRADIENT = Kernel(_gradient_moments), Kernel(_normalise_gradient)


def _two_sums(kernel: Kernel, x: Array, *args: object) -> Array:
    parts = summing_parts(len(x), _PART_ROWS)
    sums = np.zeros((parts, 2, x.shape[1]))
    kernel(x.size, x, *args, sums, parts=parts)
    return sums.sum(axis=0)


def column_sums(x: Array) -> Array:
    return _two_sums(_MOMENTS, x, False)[0].astype(np.float32)


def batch_norm(
    x: Array, weight: Array, bias: Array, eps: float, relu: bool
) -> tuple[Array, Array, Array]:
    """The normalised rows, and the batch's mean and biased variance."""
    shift, square = _two_sums(_MOMENTS, x, True) / len(x)
    mean = (x[0] + shift).astype(np.float32)
    variance = np.maximum(square - shift * shift, 0).astype(np.float32)
    out = empty(*x.shape)
    _NORMALISE(x.size, x, mean, weight / np.sqrt(variance + eps), bias, relu, out)
    return out, mean, variance


def batch_norm_gradient(
    x: Array, mean: Array, deviation: Array, weight: Array, result: Array, grad: Array, relu: bool
) -> tuple[Array, Array, Array]:
    """The gradients of the rows, the weight and the bias."""
    by_bias, aligned = _two_sums(_GRADIENT_MOMENTS, x, mean, result, grad, relu).astype(np.float32)
    by_weight = aligned / deviation
    factors = weight / deviation, by_bias / len(x), by_weight / (deviation * len(x))
    out = empty(*x.shape)
    _NORMALISE_GRADIENT(x.size, x, mean, result, grad, relu, *factors, out)
    return out, by_weight, by_bias
