"""Bias, ReLU and dropout in one pass, with a dense or a compressed result.

The dropout mask is a hash of the seed and the element's position, so it is never stored and does
not depend on the number of threads.
"""

import numpy as np

from vicinal.kernels.cpu import masks, simd
from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import (
    ABSENT,
    Array,
    Kernel,
    compiled,
    even_share,
    inlined,
    threads_for,
)
from vicinal.kernels.cpu.simd import at

_Settings = tuple[bool, float, int]
"""Whether to apply ReLU, the dropout rate, and the seed."""


@inlined
def _hash(position: int, seed: int) -> np.uint32:
    """Two rounds of multiply and xor-shift, with half of the seed mixed into each."""
    word = np.uint32
    bits = word(word(position) * word(0x9E3779B1) + word(seed))
    bits = word(word(bits ^ (bits >> word(16))) * word(0x21F0AAAD))
    return word(word(bits ^ (bits >> word(15)) ^ word(seed >> 32)) * word(0x735A2D97))


@compiled
def _activate_span(x: Array, bias: Array, position: int, settings: _Settings, out: Array) -> None:
    relu, rate, seed = settings
    threshold, scale = np.uint32(rate * 4294967295.0), np.float32(1 / (1 - rate))
    zero = np.float32(0)
    floor = zero if relu else np.float32(-np.inf)
    for column in range(len(x)):
        value = x[column] + at(bias, column) if len(bias) else x[column]
        value = floor if value < floor else value
        out[column] = value * (scale if _hash(position + column, seed) >= threshold else zero)


@compiled
def _activate(
    part: int, parts: int, x: Array, bias: Array, relu: bool, rate: float, seed: int, out: Array
) -> None:
    settings = relu, rate, seed
    # Without a bias, rows do not matter, and one long span vectorises however narrow they are.
    span = bias.shape[1] if len(bias) else 1024
    first, last = even_share(part, parts, -(-len(x) // span))
    for start in range(first * span, last * span, span):
        _activate_span(x[start : start + span], bias, start, settings, out[start : start + span])


@compiled
def _relu_gradient(
    part: int, parts: int, grad: Array, result: Array, scale: float, out: Array
) -> None:
    first, last = even_share(part, parts, len(grad))
    grad, result, out = grad[first:last], result[first:last], out[first:last]
    for item in range(len(grad)):
        passed = grad[item] * np.float32(scale)
        out[item] = np.float32(0) if result[item] <= 0 else passed


@compiled
def _mark_kept(
    part: int, parts: int, x: Array, bias: Array, rate: float, seed: int, scratch: Array,
    kept: Array, counts: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(x))
    for row in range(first, last):
        _activate_span(x[row], bias, row * x.shape[1], (np.bool_(True), rate, seed), scratch[part])
        for word in range(kept.shape[1]):
            bits = masks.nonzero_bits(simd.load(simd.panel(64, 64 * word, 64), scratch, part))
            kept[row, word] = bits
            counts[row] += masks.count_bits(bits)


@compiled
def _compress(
    part: int, parts: int, x: Array, bias: Array, scale: float, kept: Array,
    indptr: Array, indices: Array, values: Array,
) -> None:  # fmt: skip
    first, last = even_share(part, parts, len(x))
    for row in range(first, last):
        entry, source = np.uint64(indptr[row]), x[row]
        for word in range(kept.shape[1]):
            bits = kept[row, word]
            for line in range(0, 64, 16):
                simd.fetch(source, 2 * len(source) + 64 * word + line)
            while bits:
                column = 64 * word + masks.lowest_bit(bits)
                value = at(source, column) + at(bias, column) if len(bias) else at(source, column)
                # A dropped NaN or infinity is marked too, and stays not finite.
                indices[entry], values[entry] = column, value * np.float32(scale)
                entry += np.uint64(1)
                bits &= bits - 1


@compiled
def _expand(
    part: int, parts: int, indptr: Array, indices: Array, values: Array, out: Array
) -> None:
    first, last = even_share(part, parts, len(out))
    for row in range(first, last):
        target = out[row]
        for column in range(len(target)):
            target[column] = 0
        for entry in range(indptr[row], indptr[row + 1]):
            target[np.uint32(at(indices, entry))] = at(values, entry)


_ACTIVATE, _RELU_GRADIENT = Kernel(_activate), Kernel(_relu_gradient)
_MARK_KEPT, _COMPRESS, _EXPAND = Kernel(_mark_kept), Kernel(_compress), Kernel(_expand)


def activate(x: Array, bias: Array = ABSENT, *, relu: bool, rate: float, seed: int) -> Array:
    """`dropout(relu(x + bias))`, where `bias` is absent or one row."""
    out = empty(*x.shape)
    _ACTIVATE(x.size, x.reshape(-1), bias, relu, rate, seed, out.reshape(-1))
    return out


def relu_gradient(grad: Array, result: Array, scale: float) -> Array:
    """The gradient through ReLU and dropout: where the result is positive, both let it pass."""
    out = empty(*grad.shape)
    _RELU_GRADIENT(grad.size, grad.reshape(-1), result.reshape(-1), scale, out.reshape(-1))
    return out


def activate_compressed(
    x: Array, bias: Array, *, rate: float, seed: int
) -> tuple[Array, Array, Array]:
    """The non-zero entries of `activate(x, bias, relu=True)`, as CSR arrays."""
    parts = threads_for(x.size)
    scratch = np.zeros((parts, x.shape[1] + 128), np.float32)
    kept = empty(len(x), -(-x.shape[1] // 64), dtype=np.int64)
    indptr = np.zeros(len(x) + 1, np.int64)
    _MARK_KEPT(x.size, x, bias, rate, seed, scratch, kept, indptr[1:], parts=parts)
    np.cumsum(indptr, out=indptr)
    indices, values = empty(int(indptr[-1]), dtype=np.int32), empty(int(indptr[-1]))
    _COMPRESS(x.size, x, bias, 1 / (1 - rate), kept, indptr, indices, values)
    indptr.flags.writeable = indices.flags.writeable = False
    return indptr, indices, values


def expand(indptr: Array, indices: Array, values: Array, width: int) -> Array:
    """A CSR matrix with no repeated entries, as a dense one."""
    out = empty(len(indptr) - 1, width)
    _EXPAND(out.size, indptr, indices, values, out)
    return out
