"""The largest message in each column, or the largest after a given one.

A message and its arc are packed into one integer that sorts as the value does, with NaN highest,
and with the earlier arc higher among equals. One integer maximum then finds both.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels.cuda.segments import Segments, locate, look_up

_NOTHING = tl.constexpr(-(2**63) + 1)


@triton.jit
def _flipped(bits):
    """Between a float's bits and an integer of the same order, in either direction."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@triton.jit
def _packed(values, arcs):
    bits = _flipped(tl.where(values == 0, 0.0, values).to(tl.int32, bitcast=True))
    return (tl.where(values != values, 0x7FFFFFFF, bits).to(tl.int64) << 32) | (
        0x7FFFFFFF - arcs
    ).to(tl.int64)


@triton.jit
def _extreme(
    starts, rows, slots, width, indices, x, weight, sign, last_values, last_won, out, won, partials,
    PACKED: tl.constexpr, ARCS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    start, stop, row, slot, columns, inside = locate(starts, rows, slots, width, COLUMNS)
    own = row * width + columns
    if last_won is not None:
        last = tl.load(last_won + own, inside, -1)
        ceiling = tl.where(last < 0, _NOTHING, _packed(tl.load(last_values + own, inside, 0), last))
    tops = tl.full((ARCS, COLUMNS), _NOTHING, tl.int64)
    while start < stop:
        arcs = start + tl.arange(0, ARCS)
        live = arcs < stop
        mask = live[:, None] & inside[None, :]
        keys = tl.load(
            x + look_up(indices, arcs, live)[:, None] * width + columns[None, :], mask, 0
        )
        if not PACKED:
            values = keys.to(tl.float32) * sign
            if weight is not None:
                values *= tl.load(weight + arcs, live, 0)[:, None]
            keys = _packed(values, arcs[:, None])
        if last_won is not None:
            mask &= keys < ceiling[None, :]
        tops = tl.maximum(tops, tl.where(mask, keys, _NOTHING))
        start += ARCS
    top = tl.max(tops, 0)
    if partials is not None:
        tl.store(partials + slot * width + columns, top, inside & (slot >= 0))
    value = _flipped((top >> 32).to(tl.int32)).to(tl.float32, bitcast=True) * sign
    tl.store(out + own, tl.where(top == _NOTHING, 0.0, value), inside & (slot < 0))
    tl.store(
        won + own, tl.where(top == _NOTHING, -1, 0x7FFFFFFF - top.to(tl.int32)), inside & (slot < 0)
    )


def extreme(
    segments: Segments,
    indices: Tensor,
    x: Tensor,
    weight: Tensor | None,
    sign: float = 1.0,
    after: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Each row's maximum in float32, or with `sign=-1` its minimum, and the entry that gave it.

    They are 0 and -1 where there is none. `after` is an earlier maximum, for the next largest.
    """
    width = x.shape[1]
    out, won = (
        x.new_empty(segments.row_count, width, dtype=kind) for kind in (torch.float32, torch.int32)
    )
    partials, last = segments.partials(width, torch.int64), after or (None, None)
    segments.launch(
        _extreme, width, indices, x, weight, sign, *last, out, won, partials, PACKED=False
    )
    if segments.hubs:
        segments.hubs.launch(
            _extreme, width, None, partials, None, sign, None, None, out, won, None, PACKED=True
        )
    return out, won
