"""The softmax over each node's incoming arcs, fused with additive scores.

An arc's score is `leaky_relu(source[j] + target[i] + edge[arc])` for each head; any term may be
absent, and a slope of 1 leaves the sum as it is.
"""

import math
from typing import Any

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, inlined, row_share
from vicinal.kernels.cpu.simd import at

Terms = tuple[Array, Array, Array]


@inlined
def _term(values: Array, row: int, head: int) -> Any:
    return at(values, row * values.shape[1] + head) if len(values) else np.float32(0)


@inlined
def _score(terms: Terms, source: int, target: int, arc: int, head: int) -> float:
    return (
        _term(terms[0], source, head) + _term(terms[1], target, head) + _term(terms[2], arc, head)
    )


@compiled
def _softmax(
    part: int, parts: int, indptr: Array, indices: Array,
    source: Array, target: Array, edge: Array, slope: float, out: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for row in range(first, last):
        arcs = out[indptr[row] : indptr[row + 1]]
        for head in range(out.shape[1]):
            top = np.float32(-np.inf)
            for offset in range(len(arcs)):
                arc = indptr[row] + offset
                score = _score((source, target, edge), at(indices, arc), row, arc, head)
                score *= np.float32(1) if score > 0 else np.float32(slope)
                arcs[offset, head], top = score, max(top, score)
            total = 0.0
            for offset in range(len(arcs)):
                arcs[offset, head] = math.exp(arcs[offset, head] - top)
                total += arcs[offset, head]
            share = np.float32(1 / total)
            for offset in range(len(arcs)):
                arcs[offset, head] *= share


@compiled
def _softmax_gradient(
    part: int, parts: int, indptr: Array, indices: Array,
    source: Array, target: Array, edge: Array, slope: float,
    alpha: Array, grad: Array, by_arc: Array, by_target: Array,
) -> None:  # fmt: skip
    first, last = row_share(part, parts, indptr)
    for row in range(first, last):
        for head in range(alpha.shape[1]):
            mean = 0.0
            for arc in range(indptr[row], indptr[row + 1]):
                mean += _term(alpha, arc, head) * _term(grad, arc, head)
            total = np.float32(0)
            for arc in range(indptr[row], indptr[row + 1]):
                score = _score((source, target, edge), at(indices, arc), row, arc, head)
                value = _term(alpha, arc, head) * (_term(grad, arc, head) - np.float32(mean))
                value *= np.float32(1) if score > 0 else np.float32(slope)
                by_arc[arc, head] = value
                total += value
            by_target[row, head] = total


_SOFTMAX, _SOFTMAX_GRADIENT = Kernel(_softmax), Kernel(_softmax_gradient)


def softmax(indptr: Array, indices: Array, terms: Terms, slope: float, heads: int) -> Array:
    out = empty(len(indices), heads)
    _SOFTMAX(16 * out.size, indptr, indices, *terms, slope, out)
    return out


def softmax_gradient(
    indptr: Array, indices: Array, terms: Terms, slope: float, alpha: Array, grad: Array
) -> tuple[Array, Array]:
    """The gradient of each arc's sum of terms, and its total at each target."""
    outs = empty(*alpha.shape), empty(len(indptr) - 1, alpha.shape[1])
    _SOFTMAX_GRADIENT(16 * alpha.size, indptr, indices, *terms, slope, alpha, grad, *outs)
    return outs
