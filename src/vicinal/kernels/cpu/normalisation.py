"""Column statistics, and batch normalisation fused with ReLU. Sums are kept in float64."""

import math
from collections.abc import Sequence
from typing import Any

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
from vicinal.kernels.cpu.simd import clear

MOMENTUM, EPS = 0.1, 1e-5
"""PyTorch's defaults."""

_PART_ROWS = 256
# Each part has its own copy of the rows of `stats`, which hold a value for each column.
_MEAN, _DEVIATION, _SCALE, _OFFSET, _TILT = range(5)
# Float32 sums over this many rows lose little, and are then added up in float64.
_BLOCK_ROWS = 32


@compiled
def _column_sums(part: int, parts: int, x: Array, sums: Array) -> None:
    first, last = even_share(part, parts, len(x))
    total = sums[part]
    for row in range(first, last):
        for column in range(x.shape[1]):
            total[column] += x[row, column]


@inlined
def _total(sums: Array, kind: int, column: int) -> float:
    total = 0.0
    for part in range(len(sums)):
        total += sums[part, kind, column]
    return total


@compiled
def moments(
    part: int, parts: int, x: Array, weight: Array, bias: Array, running_mean: Array,
    running_var: Array, relu: bool, sums: Array, stats: Array, out: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(x))
    total, square = sums[part, 0], sums[part, 1]
    clear(sums[part])
    for row in range(first, last):
        source = x[row]
        for column in range(len(source)):
            # Only this part's rows are read: in a fused layer, the others may not exist yet.
            value = np.float64(source[column])
            total[column] += value
            square[column] += value * value


@compiled
def normalise(
    part: int, parts: int, x: Array, weight: Array, bias: Array, running_mean: Array,
    running_var: Array, relu: bool, sums: Array, stats: Array, out: Array,
) -> None:  # fmt: skip
    count, mean, scale = len(x), stats[part, _MEAN], stats[part, _SCALE]
    for column in range(x.shape[1]):
        centre = _total(sums, 0, column) / count
        variance = max(_total(sums, 1, column) / count - centre * centre, 0.0)
        deviation = math.sqrt(variance + EPS)
        mean[column], scale[column] = centre, weight[column] / deviation
        stats[part, _DEVIATION, column] = deviation
        if part == 0:
            running_mean[column] += MOMENTUM * (mean[column] - running_mean[column])
            running_var[column] += MOMENTUM * (variance * count / (count - 1) - running_var[column])
    first, last = even_share(part, parts, count)
    floor = np.float32(0 if relu else -np.inf)
    for row in range(first, last):
        source, target = x[row], out[row]
        for column in range(len(source)):
            value = (source[column] - mean[column]) * scale[column] + bias[column]
            target[column] = floor if value < floor else value


@inlined
def _passed(grad: float, result: float, relu: bool) -> Any:
    return np.float32(0) if relu & (result <= 0) else grad


@compiled
def gradient_moments(
    part: int, parts: int, x: Array, result: Array, grad: Array, relu: bool,
    sums: Array, stats: Array, out: Array, by_weight: Array, by_bias: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(x))
    mean, total, aligned = stats[part, _MEAN], stats[part, _OFFSET], stats[part, _TILT]
    clear(sums[part])
    for block in range(first, last, _BLOCK_ROWS):
        clear(stats[part, _OFFSET:])
        for row in range(block, min(block + _BLOCK_ROWS, last)):
            source, results, grads = x[row], result[row], grad[row]
            for column in range(len(source)):
                value = _passed(grads[column], results[column], relu)
                total[column] += value
                aligned[column] += value * (source[column] - mean[column])
        for column in range(len(total)):
            sums[part, 0, column] += total[column]
            sums[part, 1, column] += aligned[column]


@compiled
def normalise_gradient(
    part: int, parts: int, x: Array, result: Array, grad: Array, relu: bool,
    sums: Array, stats: Array, out: Array, by_weight: Array, by_bias: Array,
) -> None:  # fmt: skip
    mean, scale = stats[part, _MEAN], stats[part, _SCALE]
    offset, tilt = stats[part, _OFFSET], stats[part, _TILT]
    for column in range(x.shape[1]):
        deviation = stats[part, _DEVIATION, column]
        total, aligned = _total(sums, 0, column), _total(sums, 1, column) / deviation
        offset[column], tilt[column] = total / len(x), aligned / (deviation * len(x))
        if part == 0:
            by_bias[column], by_weight[column] = total, aligned
    first, last = even_share(part, parts, len(x))
    for row in range(first, last):
        source, results, grads, target = x[row], result[row], grad[row], out[row]
        for column in range(len(source)):
            value = _passed(grads[column], results[column], relu) - offset[column]
            target[column] = (value - tilt[column] * (source[column] - mean[column])) * scale[
                column
            ]


@compiled
def _forward(turn: int, parts: int, args: tuple[Any, ...]) -> None:
    if turn < parts:
        moments(turn, parts, *args)
    else:
        normalise(turn - parts, parts, *args)


@compiled
def _backward(turn: int, parts: int, args: tuple[Any, ...]) -> None:
    if turn < parts:
        gradient_moments(turn, parts, *args)
    else:
        normalise_gradient(turn - parts, parts, *args)


_COLUMN_SUMS = Kernel(_column_sums)
_FORWARD, _BACKWARD = Kernel(_forward, stages=2), Kernel(_backward, stages=2)


def column_sums(x: Array) -> Array:
    sums = np.zeros((summing_parts(len(x), _PART_ROWS), x.shape[1]))
    _COLUMN_SUMS(x.size, x, sums, parts=len(sums))
    return sums.sum(axis=0).astype(np.float32)


def batch_norm(x: Array, vectors: Sequence[Array], relu: bool) -> tuple[Array, Array]:
    """The normalised rows, and the statistics that the gradient needs.

    `vectors` are the weight, the bias, and the running mean and variance, which are updated.
    """
    parts, width = summing_parts(len(x), _PART_ROWS), x.shape[1]
    stats, out = np.empty((parts, 5, width), np.float32), empty(*x.shape)
    _FORWARD(x.size, (x, *vectors, relu, np.empty((parts, 2, width)), stats, out), parts=parts)
    return out, stats


def batch_norm_gradient(
    x: Array, stats: Array, result: Array, grad: Array, relu: bool
) -> tuple[Array, Array, Array]:
    """The gradients of the rows, the weight and the bias."""
    parts, _, width = stats.shape
    outs = empty(*x.shape), np.empty(width, np.float32), np.empty(width, np.float32)
    _BACKWARD(
        x.size, (x, result, grad, relu, np.empty((parts, 2, width)), stats, *outs), parts=parts
    )
    return outs
