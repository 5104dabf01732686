"""Products in which each run of rows has its own matrix."""

import numpy as np

from vicinal.kernels.cpu.buffers import empty
from vicinal.kernels.cpu.launch import Array, Kernel, compiled, even_share, row_share
from vicinal.kernels.cpu.products import product_panel, product_rows, register_panels
from vicinal.kernels.cpu.simd import clear

_DEPTH = 96


@compiled
def _typed_product(part: int, parts: int, runs: Array, x: Array, rights: Array, out: Array) -> None:
    first, last = even_share(part, parts, len(x))
    for kind in range(len(rights)):
        rows = max(first, runs[kind]), min(last, runs[kind + 1])
        product_rows(rows, x, rights[kind], out[:0], out)


@compiled
def _typed_outer(part: int, parts: int, runs: Array, x: Array, grad: Array, out: Array) -> None:
    first, last = row_share(part, parts, runs)
    for kind in range(first, last):
        total = out[kind]
        clear(total)
        for start in range(runs[kind], runs[kind + 1], _DEPTH):
            depth, steps = (0, min(_DEPTH, runs[kind + 1] - start)), (np.int64(1), x.shape[1])
            args = (0, len(total)), depth, steps, x[start:], grad[start:], total, total
            register_panels(product_panel, 0, grad.shape[1], args)


_TYPED_PRODUCT, _TYPED_OUTER = Kernel(_typed_product), Kernel(_typed_outer)


def typed_product(runs: Array, x: Array, rights: Array) -> Array:
    """`x[runs[t]:runs[t + 1]] @ rights[t]` for every `t`."""
    out = empty(len(x), rights.shape[2])
    _TYPED_PRODUCT(out.size * x.shape[1] // 8, runs, x, np.ascontiguousarray(rights), out)
    return out


def typed_outer(runs: Array, x: Array, grad: Array) -> Array:
    """The gradient of `rights`: `x.T @ grad` within each run."""
    out = empty(len(runs) - 1, x.shape[1], grad.shape[1])
    _TYPED_OUTER(x.size * grad.shape[1] // 8, runs, x, grad, out)
    return out
