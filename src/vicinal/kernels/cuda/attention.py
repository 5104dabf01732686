"""Attention weights, from a log-sum-exp for each target and head.

An arc's score is `leaky_relu(source[indices[e]] + target[targets[e]])`. Without `indices` the
first term is `source[e]`, and without `target` there is no second.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from vicinal.kernels.cuda.segments import Segments, locate, look_up, on_device_of

_CELLS = 1024


@triton.jit
def _log_sum_exp(
    starts, rows, slots, heads, indices, source, target, slope, out, partials,
    ARCS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    start, stop, row, slot, columns, inside = locate(starts, rows, slots, heads, COLUMNS)
    own = tl.zeros((COLUMNS,), tl.float32)
    if target is not None:
        own += tl.load(target + row * heads + columns, inside, 0).to(tl.float32)
    # A finite floor, so that scores of minus infinity give zeros rather than NaN.
    top, total = tl.full((COLUMNS,), -3e38, tl.float32), tl.zeros((COLUMNS,), tl.float32)
    while start < stop:
        arcs = start + tl.arange(0, ARCS)
        live = arcs < stop
        mask = live[:, None] & inside[None, :]
        cells = look_up(indices, arcs, live)[:, None] * heads + columns[None, :]
        scores = tl.load(source + cells, mask, 0).to(tl.float32) + own[None, :]
        scores = tl.where(mask, tl.where(scores > 0, scores, scores * slope), -float("inf"))
        higher = tl.maximum(top, tl.max(scores, 0))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(scores - higher[None, :]), 0)
        top = higher
        start += ARCS
    result = top + tl.log(total)
    if partials is not None:
        tl.store(partials + slot * heads + columns, result, inside & (slot >= 0))
    tl.store(out + row * heads + columns, result, inside & (slot < 0))


def log_sum_exp(
    segments: Segments, indices: Tensor | None, source: Tensor, target: Tensor | None, slope: float
) -> Tensor:
    heads = source.shape[1]
    out, partials = (
        source.new_empty(segments.row_count, heads, dtype=torch.float32),
        segments.partials(heads),
    )
    segments.launch(_log_sum_exp, heads, indices, source, target, slope, out, partials)
    if segments.hubs:
        segments.hubs.launch(_log_sum_exp, heads, None, partials, None, 1.0, out, None)
    return out


@triton.jit(do_not_specialize=["seed"])
def _by_arc(
    count, heads, indices, targets, source, target, slope, totals, rate, seed, pulls, means, out,
    DROPS: tl.constexpr, CELLS: tl.constexpr,
):  # fmt: skip
    cells = tl.program_id(0).to(tl.int64) * CELLS + tl.arange(0, CELLS)
    arcs, head, live = cells // heads, cells % heads, cells < count
    own = look_up(targets, arcs, live) * heads + head
    scores = tl.load(source + look_up(indices, arcs, live) * heads + head, live, 0).to(tl.float32)
    if target is not None:
        scores += tl.load(target + own, live, 0).to(tl.float32)
    rise = tl.where(scores > 0, 1.0, slope)
    result = tl.exp(scores * rise - tl.load(totals + own, live, 0))
    if pulls is not None:
        result = (tl.load(pulls + cells, live, 0) - result * tl.load(means + own, live, 0)) * rise
    if DROPS:
        result = tl.where(tl.rand(seed, cells.to(tl.int32)) < rate, 0.0, result / (1 - rate))
    tl.store(out + cells, result, live)


Scores = tuple[Tensor | None, Tensor, Tensor, Tensor | None, float, Tensor]
"""`indices`, `targets`, `source`, `target`, the slope, and the result of `log_sum_exp`."""


def _for_each_arc(
    scores: Scores, rate: float, seed: int, pulls: Tensor | None, means: Tensor | None
) -> Tensor:
    out = scores[-1].new_empty(len(scores[1]), scores[-1].shape[1])
    if count := out.numel():
        with on_device_of(out):
            _by_arc[triton.cdiv(count, _CELLS),](
                count,
                out.shape[1],
                *scores,
                rate,
                seed,
                pulls,
                means,
                out,
                DROPS=rate > 0,
                CELLS=_CELLS,
            )
    return out


def arc_weights(scores: Scores, rate: float = 0.0, seed: int = 0) -> Tensor:
    """The softmax, after a dropout whose mask the seed fixes."""
    return _for_each_arc(scores, rate, seed, None, None)


def score_gradient(scores: Scores, pulls: Tensor, means: Tensor) -> Tensor:
    """`pulls` is each arc's weight times that weight's gradient, and `means` its sum at a target."""
    return _for_each_arc(scores, 0.0, 0, pulls, means)
