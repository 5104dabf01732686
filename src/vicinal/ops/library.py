"""The graph ops as `torch.library` operators, which is how a trace calls them.

An operator takes the graph as one constant tensor, so an exported program is complete in itself.
It calls the ordinary op. Its gradient runs that op again, so nothing but the inputs is kept.
Eager code never comes here, and so pays nothing for the dispatcher.
"""

import hashlib
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vicinal.graph import Graph
from vicinal.graph.tracing import structural
from vicinal.graph.transforms import uncorrected

_INSIDE = ContextVar("inside", default=False)
_LIVE: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()
_REBUILT: deque[Graph] = deque(maxlen=16)
"""The latest graphs that only an exported program knows."""


def tracing() -> bool:
    return torch.compiler.is_dynamo_compiling() or (
        torch.compiler.is_compiling() and not _INSIDE.get()
    )


@structural
def _packed(graph: Graph, corrected: bool) -> Tensor:
    """A hash, the number of sources, four lengths, and then `indptr`, `indices`, `weight`, `order`."""
    graph = graph if corrected else uncorrected(graph)

    def compute() -> Tensor:
        weight = np.zeros(0) if graph.weight is None else graph.weight
        order = np.arange(0) if graph.order is None else graph.order
        parts = graph.indptr, graph.indices, weight.view(np.int64), order
        words = np.concatenate([[0, graph.num_src, *map(len, parts)], *parts], dtype=np.int64)
        words[0] = int.from_bytes(hashlib.sha256(words.data).digest()[:7])
        _LIVE[int(words[0])] = graph
        return torch.from_numpy(words)

    return graph.derived(_packed, compute)


def _unpacked(structure: Tensor) -> Graph:
    key, num_src, *lengths = structure[:6].tolist()
    if (graph := _LIVE.get(key)) is None:
        indptr, indices, weight, order = np.split(
            structure[6:].numpy(force=True), np.cumsum(lengths)[:-1]
        )
        rest = (weight.view(np.float64) if len(weight) else None), (order if len(order) else None)
        graph = _LIVE[key] = Graph(indptr, indices, num_src, *rest)
        _REBUILT.append(graph)
    return graph


def register(
    name: str,
    function: Callable[..., Tensor],
    transposed: Callable[..., Tensor | None] = lambda *arguments: None,
) -> Callable[..., Tensor]:
    """Define `vicinal::name` for `function(graph, tensors, settings)`, and its gradient.

    `transposed(graph, grad, tensors, settings)` may give the first tensor's gradient directly.
    """
    arguments = "Tensor structure, Tensor[] tensors, float[] settings, Tensor? seed"

    def run(
        graph: Graph, tensors: Sequence[Tensor], settings: list[float], seed: Tensor | None
    ) -> Tensor:
        token, devices = _INSIDE.set(True), [each.device for each in tensors[:1] if each.is_cuda]
        try:
            if seed is None:
                return function(graph, tensors, settings)
            with torch.random.fork_rng(devices):
                torch.default_generator.manual_seed(int(seed))
                for device in devices:
                    torch.cuda.default_generators[device.index].manual_seed(int(seed))
                return function(graph, tensors, settings)
        finally:
            _INSIDE.reset(token)

    def forward(
        structure: Tensor,
        tensors: list[Tensor],
        settings: list[float],
        seed: Tensor | None,
        shape: Any,
    ) -> Tensor:
        with torch.no_grad():
            return (
                run(_unpacked(structure), tensors, settings, seed).to(tensors[0].dtype).contiguous()
            )

    def backward(
        structure: Tensor,
        tensors: list[Tensor],
        settings: list[float],
        seed: Tensor | None,
        grad: Tensor,
    ) -> list[Tensor]:
        graph = _unpacked(structure)
        if (direct := transposed(graph, grad, tensors, settings)) is not None:
            return [direct]
        # An operator runs below autograd.
        autograd = torch._C.DispatchKey.AutogradFunctionality
        with torch._C._SetExcludeDispatchKeyGuard(autograd, False), torch.enable_grad():
            leaves = [each.detach().requires_grad_() for each in tensors]
            out = run(graph, leaves, settings, seed)
            grads = torch.autograd.grad(out, leaves, grad.to(out.dtype), materialize_grads=True)
        return [each.contiguous() for each in grads]

    operator, gradient = (
        torch.library.custom_op(
            f"vicinal::{name}{ending}", body, mutates_args=(), schema=f"({arguments}, {rest}"
        )
        for ending, body, rest in (
            ("", forward, "SymInt[] shape) -> Tensor"),
            ("_backward", backward, "Tensor grad) -> Tensor[]"),
        )
    )
    operator.register_fake(
        lambda structure, tensors, settings, seed, shape: tensors[0].new_empty(shape)
    )
    gradient.register_fake(
        lambda structure, tensors, *rest: [each.new_empty(each.shape) for each in tensors]
    )

    def keep(ctx: Any, inputs: Any, output: Tensor) -> None:
        structure, tensors, ctx.settings, seed, _ = inputs
        ctx.save_for_backward(structure, seed, *tensors)

    def differentiate(ctx: Any, grad: Tensor) -> Any:
        structure, seed, *tensors = ctx.saved_tensors
        return None, gradient(structure, tensors, ctx.settings, seed, grad), None, None, None

    operator.register_autograd(differentiate, setup_context=keep)

    def call(
        graph: Graph, tensors: list[Tensor], settings: list[float], shape: Sequence[int], *,
        corrected: bool = True, random: bool = False,
    ) -> Tensor:  # fmt: skip
        seed = torch.randint(1 << 62, (), device="cpu") if random else None
        return operator(_packed(graph, corrected), tensors, settings or [0.0], seed, list(shape))

    return call
