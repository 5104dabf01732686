"""Triton kernels. None uses atomics, so results are the same on every run; all sum in float32."""

from vicinal.kernels.cuda.attention import arc_weights, log_sum_exp, score_gradient
from vicinal.kernels.cuda.dots import edge_dots
from vicinal.kernels.cuda.extremes import extreme
from vicinal.kernels.cuda.segments import Segments, segments_of
from vicinal.kernels.cuda.sums import weighted_sum

__all__ = [
    "Segments",
    "arc_weights",
    "edge_dots",
    "extreme",
    "log_sum_exp",
    "score_gradient",
    "segments_of",
    "weighted_sum",
]
