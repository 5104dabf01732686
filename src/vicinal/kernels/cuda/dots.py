"""A dot product for each arc and head. Arcs are shared out evenly, so hubs need no care."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels.cuda.segments import on_device_of

_TILE = 2048


@triton.jit
def _dots(
    count,
    indices,
    targets,
    source,
    target,
    span,
    heads,
    out,
    ARCS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    arcs, head = tl.program_id(0).to(tl.int64) * ARCS + tl.arange(0, ARCS), tl.program_id(1)
    live = arcs < count
    sent = source + (tl.load(indices + arcs, live, 0).to(tl.int64) * heads + head) * span
    heard = target + (tl.load(targets + arcs, live, 0).to(tl.int64) * heads + head) * span
    totals, first = tl.zeros((ARCS, COLUMNS), tl.float32), head * 0
    while first < span:
        columns = (tl.multiple_of(first, COLUMNS) + tl.arange(0, COLUMNS))[None, :]
        mask = live[:, None] & (columns < span)
        left = tl.load(sent[:, None] + columns, mask, 0).to(tl.float32)
        totals += left * tl.load(heard[:, None] + columns, mask, 0).to(tl.float32)
        first += COLUMNS
    tl.store(out + arcs * heads + head, tl.sum(totals, 1), live)


def edge_dots(
    indices: Tensor, targets: Tensor, source: Tensor, target: Tensor, heads: int
) -> Tensor:
    """`<source[indices[e]], target[targets[e]]>` over each head's columns, in float32."""
    count, span = len(indices), source.shape[1] // heads
    out = source.new_empty(count, heads, dtype=torch.float32)
    columns = min(triton.next_power_of_2(max(span, 1)), 64)
    arcs = min(_TILE // columns, 256)
    if count:
        with on_device_of(out):
            _dots[triton.cdiv(count, arcs), heads](
                count,
                indices,
                targets,
                source,
                target,
                span,
                heads,
                out,
                ARCS=arcs,
                COLUMNS=columns,
            )
    return out
