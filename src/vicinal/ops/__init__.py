"""The differentiable primitives.

Each op checks shapes, then runs a fused kernel (float32 on the CPU) or its plain PyTorch form
(every other dtype and device, and everything inside `with ops.plain():`).
"""

from vicinal.ops.activation import activate, dropout
from vicinal.ops.aggregation import aggregate, edge_dot, segment_reduce
from vicinal.ops.attention import attention, edge_softmax
from vicinal.ops.backend import plain
from vicinal.ops.linear import linear
from vicinal.ops.losses import cross_entropy
from vicinal.ops.normalisation import batch_norm
from vicinal.ops.polynomials import chebyshev, pagerank_steps
from vicinal.ops.recurrent import lstm_step
from vicinal.ops.selection import top_k
from vicinal.ops.typed import TypedEdges, mixed_aggregate, typed_aggregate

__all__ = [
    "TypedEdges",
    "activate",
    "aggregate",
    "attention",
    "batch_norm",
    "chebyshev",
    "cross_entropy",
    "dropout",
    "edge_dot",
    "edge_softmax",
    "linear",
    "lstm_step",
    "mixed_aggregate",
    "pagerank_steps",
    "plain",
    "segment_reduce",
    "top_k",
    "typed_aggregate",
]
