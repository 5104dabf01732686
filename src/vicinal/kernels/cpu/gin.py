"""A whole GIN layer in training, from the other kernels' stages, in one call each way.

On a batch of small graphs, five separate ops spend longer in Python than in their kernels.
"""

from collections.abc import Sequence

import numpy as np

from vicinal.kernels.cpu import simd
from vicinal.kernels.cpu.aggregation import sum_panel
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import ABSENT, Array, Kernel, compiled, even_share
from vicinal.kernels.cpu.normalisation import (
    gradient_moments,
    moments,
    normalise,
    normalise_gradient,
)
from vicinal.kernels.cpu.products import (
    add_partial_gradients,
    gradient_parts,
    gradient_scratch,
    padded,
    partial_gradients,
    product_rows,
)

Arrays = tuple[Array, ...]


@compiled
def _own_plus_neighbours(
    rows: tuple[int, int], arcs: Arrays, x: Array, width: int, out: Array
) -> None:
    simd.panels(sum_panel, 0, width, (rows, np.int64(0), arcs[0], arcs[1], arcs[2], x, x, out))


@compiled
def _map(part: int, parts: int, x: Array, layer: Arrays) -> None:
    right, scale, bias, mean, variance, mapped, sums, stats, out = layer
    product_rows(even_share(part, parts, len(x)), x, right, mapped[:0], mapped)
    moments(part, parts, mapped, scale, bias, mean, variance, np.bool_(True), sums, stats, out)


@compiled
def _finish(part: int, parts: int, layer: Arrays) -> None:
    _, scale, bias, mean, variance, mapped, sums, stats, out = layer
    normalise(part, parts, mapped, scale, bias, mean, variance, np.bool_(True), sums, stats, out)


@compiled
def _forward(
    turn: int, parts: int, arcs: Arrays, x: Array, extra: Array, z: Array, one: Arrays, two: Arrays
) -> None:
    stage, part = divmod(turn, parts)
    if stage == 0:
        rows, width = even_share(part, parts, len(x)), x.shape[1]
        _own_plus_neighbours(rows, arcs, x, width, z)
        for row in range(rows[0], rows[1]):
            for column in range(extra.shape[1]):
                z[row, width + column] = extra[row, column]
    else:
        _finish(part, parts, one if stage == 1 else two)
    if stage < 2:
        _map(part, parts, one[-1] if stage else z, two if stage else one)


@compiled
def _step_back(step: int, part: int, parts: int, grad: Array, layer: Arrays) -> None:
    x, weight, mapped, stats, out, sums, by_mapped, scratch, partials = layer[:9]
    by_x, by_weight, by_scale, by_bias = layer[9:]
    norm = mapped, out, grad, np.bool_(True), sums, stats, by_mapped, by_scale, by_bias
    linear = by_mapped, x, weight, by_x, scratch, partials, by_weight, by_bias[:0]
    if step == 0:
        gradient_moments(part, parts, *norm)
    elif step == 1:
        normalise_gradient(part, parts, *norm)
        partial_gradients(part, parts, *linear)
    elif step == 2:
        add_partial_gradients(part, parts, *linear)


@compiled
def _backward(
    turn: int, parts: int, arcs: Arrays, grad: Array, one: Arrays, two: Arrays, by_x: Array
) -> None:
    """The first layer follows one stage behind the second, on the rows that it has just passed."""
    stage, part = divmod(turn, parts)
    _step_back(stage, part, parts, grad, two)
    _step_back(stage - 1, part, parts, two[9], one)
    if stage == 3:
        _own_plus_neighbours(even_share(part, parts, len(by_x)), arcs, one[9], by_x.shape[1], by_x)


_FORWARD, _BACKWARD = Kernel(_forward, stages=3), Kernel(_backward, stages=4)


def gin_layer(arcs: Arrays, x: Array, extra: Array, layers: Sequence[Arrays]) -> list[Arrays]:
    """Two of `relu(batch_norm(. @ weight.T))` on `[x + A x ; extra]`.

    `arcs` are the CSR arrays and weights. A layer is its weight, then the vectors of `batch_norm`.
    Gives what the gradient needs of each layer, which ends with that layer's output.
    """
    count, parts = len(x), gradient_parts(len(x), len(layers[0][0]))
    rows = z = empty(count, x.shape[1] + extra.shape[1])
    work = []
    kept: list[Arrays] = []
    for weight, *vectors in layers:
        mapped, out = empty(2, count, len(weight))
        sums, stats = (
            np.empty((parts, 2, len(weight))),
            np.empty((parts, 5, len(weight)), np.float32),
        )
        work.append((padded(weight.T), *vectors, mapped, sums, stats, out))
        kept.append((rows, weight, mapped, stats, out, sums))
        rows = out
    _FORWARD(8 * rows.size, arcs, x, extra, z, *work, parts=parts)
    return kept


def gin_layer_gradient(
    arcs: Arrays, grad: Array, kept: Sequence[Arrays], width: int
) -> tuple[Array, list[Array]]:
    """The gradient of `x`, of this width (0: not wanted); then each layer's weight, scale and bias.

    `arcs` are the transposed ones.
    """
    parts, work, learned = len(kept[0][3]), [], []
    for (x, weight, mapped, *rest), wanted in zip(kept, (width, True), strict=True):
        vectors = (np.empty(len(weight), np.float32) for _ in range(2))
        learned += [np.empty(weight.shape, np.float32), *vectors]
        scratch = empty(*mapped.shape), *gradient_scratch(parts, *weight.shape)
        by_input = empty(*x.shape) if wanted else ABSENT
        work.append((x, padded(weight), mapped, *rest, *scratch, by_input, *learned[-3:]))
    by_x = empty(len(grad), width)
    _BACKWARD(8 * grad.size, arcs, grad, *work, by_x, parts=parts)
    return by_x, learned
