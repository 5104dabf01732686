"""Weighted sums of gathered rows."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels.cuda.segments import Segments, locate, look_up


@triton.jit
def _sum(
    starts, rows, slots, width, indices, x, weight, heads, order, won, add, add_stride, out, partials,
    ONE_HEAD: tl.constexpr, ARCS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    start, stop, row, slot, columns, inside = locate(starts, rows, slots, width, COLUMNS)
    totals = tl.zeros((ARCS, COLUMNS), tl.float32)
    while start < stop:
        places = start + tl.arange(0, ARCS)
        live = places < stop
        cells = look_up(indices, places, live)[:, None] * width + columns[None, :]
        arcs, mask = look_up(order, places, live), live[:, None] & inside[None, :]
        if won is not None:
            mask &= tl.load(won + cells, mask, -1) == arcs[:, None]
        values = tl.load(x + cells, mask, 0).to(tl.float32)
        if weight is not None:
            if ONE_HEAD:
                values *= tl.load(weight + arcs, live, 0).to(tl.float32)[:, None]
            else:
                head = columns // (width // heads)
                values *= tl.load(weight + arcs[:, None] * heads + head[None, :], mask, 0).to(
                    tl.float32
                )
        totals += values
        start += ARCS
    total = tl.sum(totals, 0)
    if partials is not None:
        tl.store(partials + slot * width + columns, total, inside & (slot >= 0))
    if add is not None:
        total += tl.load(add + row * add_stride + columns, inside, 0).to(tl.float32)
    tl.store(out + row * width + columns, total, inside & (slot < 0))


def weighted_sum(
    segments: Segments,
    indices: Tensor | None,
    x: Tensor,
    weight: Tensor | None = None,
    *,
    order: Tensor | None = None,
    won: Tensor | None = None,
    add: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """`out[i] = add[i] + sum over row i's entries e of weight[order[e], head] x[indices[e]]`.

    All tensors are contiguous. Without `indices` or `order`, `e` stands for itself. With `won`, a
    cell counts only where `won[indices[e]]` is `order[e]`.
    """
    width, heads = x.shape[1], 1 if weight is None else weight.shape[1]
    out, partials = x.new_empty(segments.row_count, width, dtype=dtype), segments.partials(width)
    ending = add, width * (add is not None and add.dim() == 2), out
    segments.launch(
        _sum, width, indices, x, weight, heads, order, won, *ending, partials, ONE_HEAD=heads == 1
    )
    if segments.hubs:
        segments.hubs.launch(
            _sum, width, None, partials, None, 1, None, None, *ending, None, ONE_HEAD=True
        )
    return out
