"""The choice between a kernel and the plain form, and the passage from tensors to arrays."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from vicinal import kernels
from vicinal.errors import InputError
from vicinal.graph import Graph
from vicinal.graph.arrays import Array
from vicinal.ops.compressed import CompressedGradient, compressed_rows

T = TypeVar("T")

_PLAIN = ContextVar("plain", default=False)
GPU_KIND = "cuda" if os.environ.get("VICINAL_TRITON") == "1" else None
"""The devices that Triton's kernels run on. Under its interpreter, that is the CPU.

They are off unless asked for, until they have passed their tests on a real GPU.
"""
_GPU_TYPES = torch.float32, torch.bfloat16, torch.float16
_ABSENT = np.empty((0, 0), np.float32)


@contextmanager
def plain() -> Iterator[None]:
    """Run every op in its plain PyTorch form, which has second derivatives and `torch.func`."""
    token = _PLAIN.set(True)
    try:
        yield
    finally:
        _PLAIN.reset(token)


def fused(*tensors: Tensor | None) -> bool:
    """Whether the CPU kernels can take these tensors."""
    for tensor in tensors:
        if tensor is not None and not (tensor.dtype is torch.float32 and tensor.is_cpu):
            return False
    return not (torch.compiler.is_compiling() or _PLAIN.get() or GPU_KIND == "cpu")


def on_gpu(first: Tensor, *others: Tensor | None) -> bool:
    """Whether the Triton kernels can take these tensors."""
    if first.device.type != GPU_KIND or torch.compiler.is_compiling() or _PLAIN.get():
        return False
    alike = all(
        t is None or (t.dtype in _GPU_TYPES and t.device == first.device) for t in (first, *others)
    )
    return alike and _has_triton(first.device)


@cache
def _has_triton(device: torch.device) -> bool:
    if device.type == "cuda":
        # Triton needs Ampere or later, and builds its launcher with the system's C compiler.
        compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
        if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0) or not compiler:
            return False
    return importlib.util.find_spec("triton") is not None


def dropout_seed(rate: float) -> int:
    """A seed for a kernel's mask, from PyTorch's generator."""
    return int(torch.randint(1 << 62, (), device="cpu")) if rate else 0


def array(tensor: Tensor | None) -> Array:
    """The tensor's memory as a C-contiguous array, which kernels only read."""
    if tensor is None:
        return _ABSENT
    try:
        return np.ascontiguousarray(tensor.numpy())
    except RuntimeError:
        # The tensor wants a gradient, is a lazy negation, or is a compressed gradient.
        dense = tensor.dense() if isinstance(tensor, CompressedGradient) else tensor
        return np.ascontiguousarray(dense.numpy(force=True))


def tensor(values: Array | None) -> Tensor | None:
    return None if values is None else torch.from_numpy(values)


def rows(tensor: Tensor | None) -> Array:
    """As `array`, with a vector as a matrix of one row."""
    values = array(tensor)
    return values[None] if values.ndim == 1 else values


def own_weights(graph: Graph) -> Array:
    """The graph's weights as kernels take them: one float32 column, or absent."""
    weight = graph.weight
    if weight is None:
        return _ABSENT
    return graph.derived(own_weights, lambda: weight.astype(np.float32)[:, None])


def remembered(graph: Graph, purpose: object, values: list[Array], compute: Callable[[], T]) -> T:
    """The latest `compute()`, kept on the graph under a hash of the contents of `values`.

    A training loop then computes it once, and no edit of `values` can leave it stale.
    """
    kept: dict[object, T] = graph.derived(purpose, dict)
    key = tuple(map(kernels.cpu.fingerprint, values))
    if (found := kept.get(key)) is None:
        kept.clear()
        found = kept[key] = compute()
    return found


def choose(cpu: T, gpu: T, plain: T, first: Tensor, *others: Tensor | None) -> T:
    """The form of an op that suits these tensors."""
    return cpu if fused(first, *others) else gpu if on_gpu(first, *others) else plain


def indices_of(graph: Graph, name: str, like: Tensor) -> Tensor:
    return graph.tensor(name, like.device, torch.long)


def in_csr_order(graph: Graph, values: Tensor) -> Tensor:
    return values if graph.order is None else values[indices_of(graph, "order", values)]


def in_given_order(graph: Graph, values: Tensor) -> Tensor:
    if graph.order is None:
        return values
    return torch.empty_like(values).index_copy(0, indices_of(graph, "order", values), values)


def addend_gradient(grad: Tensor, addend_dims: int) -> Tensor:
    """The gradient of what was added to a result: a whole matrix, or one row for every row."""
    if addend_dims == 2:
        return grad
    if sparse := compressed_rows(grad):
        return torch.from_numpy(kernels.cpu.sparse_column_sums(*sparse[1:], grad.shape[1]))
    values = array(grad)
    return torch.from_numpy(
        kernels.cpu.column_sums(values if values.ndim == 2 else values.reshape(-1, grad.shape[-1]))
    )


def first_order(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse a second derivative, which autograd would otherwise take to be zero."""

    @wraps(backward)
    def checked(*args: Any) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "Vicinal's kernels have first derivatives only. For create_graph=True, run the "
                "forward pass inside `with vicinal.ops.plain():`."
            )
        return backward(*args)

    return checked


def require_rate(rate: float) -> None:
    if not 0 <= rate < 1:
        raise InputError(f"The dropout rate must be at least 0 and below 1, not {rate}.")


def require_rows(name: str, tensor: Tensor, count: int, what: str) -> None:
    if tensor.dim() == 0 or tensor.shape[0] != count:
        raise InputError(
            f"{name} has shape {tuple(tensor.shape)}, but needs a row for each of the graph's "
            f"{count} {what}."
        )


def require_addend(add: Tensor | None, height: int, width: int) -> None:
    if add is not None and add.shape not in ((width,), (height, width)):
        raise InputError(
            f"The term to add has shape {tuple(add.shape)}, but the result has shape "
            f"{(height, width)}. It must have that shape, or be one row."
        )
